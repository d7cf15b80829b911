#include "services/snapshots/objects/s3/credentials.h"

#include <pthread.h>

#include "lib/alloc.h"
#include "lib/clock.h"
#include "lib/json.h"
#include "lib/os/file.h"
#include "lib/service/settings.h"
#include "lib/text.h"
#include "services/snapshots/objects/s3/http.h"
#include "services/snapshots/objects/s3/xml.h"

#define RETRY_US (SECONDS(5) * 1000)
#define CONTAINER_URL "AWS_CONTAINER_CREDENTIALS_FULL_URI"

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct identity current;
static int64_t renew_at_us, expires_us;
static struct error last_failure;
/* Gets temporary keys and their time of expiry, both for the caller to free even if it fails. */
static int (*fetch_keys)(struct identity *fresh, char **expiration, struct error *err);

/* NULL if it is empty. */
static const char *variable(const char *name)
{
    const char *value = getenv(name);

    return value && *value ? value : NULL;
}

static const char *setting_or(enum setting setting, const char *name)
{
    return setting_given(setting) ?: variable(name);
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
    return setting_or(SETTING_S3_REGION, "AWS_REGION")
               ?: variable("AWS_DEFAULT_REGION") ?: "us-east-1";
}

const char *identity_domain(void)
{
    return text_after(identity_region(), "cn-") ? "amazonaws.com.cn" : "amazonaws.com";
}

/* The token is read each time, since its issuer replaces the file. */
static int ask_for_keys(struct answer *answer, struct error *err)
{
    AUTO_FREE char *token = file_read_line(token_file());
    AUTO_FREE char *usual_url =
        xasprintf("https://sts.%s.%s/", identity_region(), identity_domain());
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

static int assume_role(struct identity *fresh, char **expiration, struct error *err)
{
    AUTO_ANSWER struct answer answer = {0};

    if (ask_for_keys(&answer, err) < 0)
        return fail_context(err, "assume the role %s", role());

    struct bytes body = buffer_bytes(&answer.body);
    AUTO_FREE char *code = xml_find(body, "Code");
    *expiration = xml_find(body, "Expiration");
    *fresh = (struct identity){xml_find(body, "AccessKeyId"), xml_find(body, "SecretAccessKey"),
                               xml_find(body, "SessionToken")};
    if (answer.status != 200 || !fresh->access_key || !fresh->secret_key)
        return fail(err, EIO, "assume the role %s: STS answered %ld %s", role(), answer.status,
                    code ?: "with no keys");
    return 0;
}

/* As EKS Pod Identity's agent serves them. Its token, too, is replaced now and then. */
static int ask_container_endpoint(struct identity *fresh, char **expiration, struct error *err)
{
    const char *file = variable("AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE");
    AUTO_FREE char *token =
        file ? file_read_line(file) : xstrdup(variable("AWS_CONTAINER_AUTHORIZATION_TOKEN"));
    AUTO_OWNING_LIST struct list headers = {0};
    AUTO_ANSWER struct answer answer = {0};

    if (file && !token)
        return fail(err, EIO, "%s cannot be read", file);
    if (token)
        list_add_format(&headers, "Authorization: %s", token);
    if (exchange_run((struct exchange){"GET", variable(CONTAINER_URL), &headers, .limit = KIB(64),
                                       .without_proxy = true},
                     &answer, err) < 0)
        return fail_context(err, "get keys from " CONTAINER_URL);

    json_auto_t *keys = json_parse_untrusted(buffer_bytes(&answer.body), 0, NULL);
    *expiration = xstrdup(json_get_text(keys, "Expiration"));
    *fresh = (struct identity){xstrdup(json_get_text(keys, "AccessKeyId")),
                               xstrdup(json_get_text(keys, "SecretAccessKey")),
                               xstrdup(json_get_text(keys, "Token"))};
    if (answer.status != 200 || !fresh->access_key || !fresh->secret_key)
        return fail(err, EIO, CONTAINER_URL " answered %ld, with no keys", answer.status);
    return 0;
}

/* A setting beats a variable. Otherwise the order is that of AWS's own tools. */
int identity_set_up(struct error *err)
{
    const char *access_key = setting_given(SETTING_S3_ACCESS_KEY);
    const char *secret_key = setting_or(SETTING_S3_SECRET_KEY, "AWS_SECRET_ACCESS_KEY");
    const char *session_token = setting_given(SETTING_S3_SESSION_TOKEN);

    if (!access_key && !setting_given(SETTING_S3_ROLE)) {
        access_key = variable("AWS_ACCESS_KEY_ID");
        session_token = session_token ?: variable("AWS_SESSION_TOKEN");
    }
    if (access_key && secret_key) {
        current =
            (struct identity){xstrdup(access_key), xstrdup(secret_key), xstrdup(session_token)};
        renew_at_us = expires_us = INT64_MAX;
    } else if (role() && token_file()) {
        fetch_keys = assume_role;
    } else if (variable(CONTAINER_URL) && !access_key && !setting_given(SETTING_S3_ROLE)) {
        fetch_keys = ask_container_endpoint;
    } else {
        return fail(err, EINVAL,
                    "S3 needs --s3-access-key and --s3-secret-key, or --s3-role and "
                    "--s3-token-file, or " CONTAINER_URL);
    }
    return 0;
}

static int renew(struct error *err)
{
    AUTO_IDENTITY struct identity fresh = {0};
    AUTO_FREE char *expiration = NULL;

    TRY(fetch_keys(&fresh, &expiration, err));
    if (xml_time_us(expiration) <= wall_us())
        return fail(err, EIO, "the temporary keys have expired already; check this host's clock");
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
        return fail(err, EIO, "%s",
                    last_failure.code ? last_failure.message : "the temporary keys have expired");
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
