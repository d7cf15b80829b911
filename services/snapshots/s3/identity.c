#include "services/snapshots/s3/identity.h"

#include <pthread.h>

#include "lib/alloc.h"
#include "lib/clock.h"
#include "lib/file.h"
#include "lib/settings.h"
#include "services/snapshots/s3/exchange.h"
#include "services/snapshots/s3/xml.h"

#define RETRY_US (SECONDS(5) * 1000)

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct identity current;
static int64_t renew_at_us, expires_us;
static struct error last_failure;

static const char *setting_or(enum setting setting, const char *variable)
{
    const char *value = setting_given(setting) ?: getenv(variable);

    return value && *value ? value : NULL;
}

static const char *role(void)
{
    return setting_or(SETTING_S3_ROLE, "AWS_ROLE_ARN");
}

static const char *token_file(void)
{
    return setting_or(SETTING_S3_TOKEN_FILE, "AWS_WEB_IDENTITY_TOKEN_FILE");
}

const char *identity_region(void)
{
    return setting_or(SETTING_S3_REGION, "AWS_REGION") ?: "us-east-1";
}

int identity_set_up(struct error *err)
{
    current = (struct identity){
        xstrdup(setting_or(SETTING_S3_ACCESS_KEY, "AWS_ACCESS_KEY_ID")),
        xstrdup(setting_or(SETTING_S3_SECRET_KEY, "AWS_SECRET_ACCESS_KEY")),
        setting_given(SETTING_S3_ACCESS_KEY) ? NULL : xstrdup(getenv("AWS_SESSION_TOKEN"))};
    if (current.access_key && current.secret_key)
        renew_at_us = expires_us = INT64_MAX;
    else if (!role() || !token_file())
        return fail(err, EINVAL,
                    "S3 needs --s3-access-key and --s3-secret-key, or --s3-role and "
                    "--s3-token-file");
    return 0;
}

/* The token is read each time, since its issuer replaces the file. */
static int ask_for_keys(struct answer *answer, struct error *err)
{
    AUTO_FREE char *token = file_read_line(token_file());
    AUTO_FREE char *usual_url = xasprintf("https://sts.%s.amazonaws.com/", identity_region());
    AUTO_BUFFER struct buffer form = {0};

    if (!token)
        return fail(err, EIO, "%s cannot be read", token_file());
    buffer_printf(&form,
                  "Action=AssumeRoleWithWebIdentity&Version=2011-06-15&RoleSessionName=berth");
    buffer_printf(&form, "&RoleArn=");
    url_append_escaped(&form, role());
    buffer_printf(&form, "&WebIdentityToken=");
    url_append_escaped(&form, token);
    return exchange_run((struct exchange){"POST", setting_given(SETTING_STS_ENDPOINT) ?: usual_url,
                                          .body = buffer_bytes(&form), .limit = KIB(64)},
                        answer, err);
}

static int renew(struct error *err)
{
    AUTO_ANSWER struct answer answer = {0};

    TRY(ask_for_keys(&answer, err));

    struct bytes body = buffer_bytes(&answer.body);
    AUTO_FREE char *expiration = xml_find(body, "Expiration");
    AUTO_FREE char *code = xml_find(body, "Code");
    AUTO_IDENTITY struct identity fresh = {xml_find(body, "AccessKeyId"),
                                           xml_find(body, "SecretAccessKey"),
                                           xml_find(body, "SessionToken")};
    if (answer.status != 200 || !fresh.access_key || !fresh.secret_key)
        return fail(err, EIO, "STS answered %ld %s", answer.status, code ?: "with no keys");
    identity_done(&current);
    current = (struct identity){TAKE(fresh.access_key), TAKE(fresh.secret_key),
                                TAKE(fresh.session_token)};
    expires_us = xml_time_us(expiration);
    renew_at_us = (wall_us() + expires_us) / 2;
    return 0;
}

/* Keys are renewed halfway through their life, and go on being used while that fails. */
static int copy_current(struct identity *identity, struct error *err)
{
    if (wall_us() >= renew_at_us && renew(&last_failure) < 0)
        renew_at_us = wall_us() + RETRY_US;
    if (wall_us() >= expires_us)
        return fail(err, EIO, "assume the role %s: %s", role(),
                    last_failure.code ? last_failure.message : "its keys have expired already");
    *identity = (struct identity){xstrdup(current.access_key), xstrdup(current.secret_key),
                                  xstrdup(current.session_token)};
    return 0;
}

int identity_get(struct identity *identity, struct error *err)
{
    pthread_mutex_lock(&lock);
    int result = copy_current(identity, err);
    pthread_mutex_unlock(&lock);
    return result;
}

void identity_done(struct identity *identity)
{
    free(identity->access_key);
    free(identity->secret_key);
    free(identity->session_token);
}
