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

#define RENEW_RETRY_DELAY_US (SECONDS(5) * 1000)
#define CONTAINER_URL_VARIABLE "AWS_CONTAINER_CREDENTIALS_FULL_URI"

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct s3_credentials current;
static int64_t renew_at_us, expires_us;
static struct error last_failure;
/* Fetches temporary keys and their expiry time. The caller frees both, even on failure. */
static int (*fetch_keys)(struct s3_credentials *fresh, char **expiration, struct error *err);

/* Returns NULL if the environment variable is unset or empty. */
static const char *get_variable(const char *name)
{
    const char *value = getenv(name);

    return value && *value ? value : NULL;
}

static const char *setting_or_variable(enum setting setting, const char *name)
{
    return setting_given(setting) ?: get_variable(name);
}

static const char *role(void)
{
    return setting_or_variable(SETTING_S3_ROLE, "AWS_ROLE_ARN");
}

static const char *token_file(void)
{
    return setting_or_variable(SETTING_S3_TOKEN_FILE, "AWS_WEB_IDENTITY_TOKEN_FILE");
}

const char *s3_region(void)
{
    return setting_or_variable(SETTING_S3_REGION, "AWS_REGION")
               ?: get_variable("AWS_DEFAULT_REGION") ?: "us-east-1";
}

const char *s3_domain(void)
{
    return text_after(s3_region(), "cn-") ? "amazonaws.com.cn" : "amazonaws.com";
}

/* The token file is read for every call, because its issuer replaces it from time to time. */
static int call_sts(struct s3_http_response *response, struct error *err)
{
    AUTO_FREE char *token = file_read_line(token_file());
    AUTO_FREE char *default_url = xasprintf("https://sts.%s.%s/", s3_region(), s3_domain());
    AUTO_BUFFER struct buffer form = {0};

    if (!token)
        return fail(err, EIO, "%s cannot be read", token_file());
    buffer_printf(&form,
                  "Action=AssumeRoleWithWebIdentity&Version=2011-06-15&RoleSessionName=berth");
    buffer_printf(&form, "&RoleArn=");
    url_append_escaped(&form, role());
    buffer_printf(&form, "&WebIdentityToken=");
    url_append_escaped(&form, token);
    return s3_http_send((struct s3_http_request){"POST",
                                                 setting_given(SETTING_STS_ENDPOINT) ?: default_url,
                                                 .body = buffer_bytes(&form), .limit = KIB(64)},
                        response, err);
}

static int assume_role(struct s3_credentials *fresh, char **expiration, struct error *err)
{
    AUTO_S3_RESPONSE struct s3_http_response response = {0};

    if (call_sts(&response, err) < 0)
        return fail_context(err, "assume the role %s", role());

    struct bytes body = buffer_bytes(&response.body);
    AUTO_FREE char *code = xml_find(body, "Code");
    *expiration = xml_find(body, "Expiration");
    *fresh =
        (struct s3_credentials){xml_find(body, "AccessKeyId"), xml_find(body, "SecretAccessKey"),
                                xml_find(body, "SessionToken")};
    if (response.status != 200 || !fresh->access_key || !fresh->secret_key)
        return fail(err, EIO, "assume the role %s: STS answered %ld %s", role(), response.status,
                    code ?: "with no keys");
    return 0;
}

/* Fetches keys from an endpoint such as the agent of EKS Pod Identity. */
static int fetch_from_container(struct s3_credentials *fresh, char **expiration, struct error *err)
{
    const char *file = get_variable("AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE");
    AUTO_FREE char *token =
        file ? file_read_line(file) : xstrdup(get_variable("AWS_CONTAINER_AUTHORIZATION_TOKEN"));
    AUTO_OWNING_LIST struct list headers = {0};
    AUTO_S3_RESPONSE struct s3_http_response response = {0};

    if (file && !token)
        return fail(err, EIO, "%s cannot be read", file);
    if (token)
        list_add_format(&headers, "Authorization: %s", token);
    if (s3_http_send((struct s3_http_request){"GET", get_variable(CONTAINER_URL_VARIABLE), &headers,
                                              .limit = KIB(64), .without_proxy = true},
                     &response, err) < 0)
        return fail_context(err, "get keys from " CONTAINER_URL_VARIABLE);

    json_auto_t *keys = json_parse_untrusted(buffer_bytes(&response.body), 0, NULL);
    *expiration = xstrdup(json_get_text(keys, "Expiration"));
    *fresh = (struct s3_credentials){xstrdup(json_get_text(keys, "AccessKeyId")),
                                     xstrdup(json_get_text(keys, "SecretAccessKey")),
                                     xstrdup(json_get_text(keys, "Token"))};
    if (response.status != 200 || !fresh->access_key || !fresh->secret_key)
        return fail(err, EIO, CONTAINER_URL_VARIABLE " answered %ld, with no keys",
                    response.status);
    return 0;
}

/* A setting overrides an environment variable. Otherwise the order is that of AWS's tools. */
int s3_credentials_set_up(struct error *err)
{
    const char *access_key = setting_given(SETTING_S3_ACCESS_KEY);
    const char *secret_key = setting_or_variable(SETTING_S3_SECRET_KEY, "AWS_SECRET_ACCESS_KEY");
    const char *session_token = setting_given(SETTING_S3_SESSION_TOKEN);

    if (!access_key && !setting_given(SETTING_S3_ROLE)) {
        access_key = get_variable("AWS_ACCESS_KEY_ID");
        session_token = session_token ?: get_variable("AWS_SESSION_TOKEN");
    }
    if (access_key && secret_key) {
        current = (struct s3_credentials){xstrdup(access_key), xstrdup(secret_key),
                                          xstrdup(session_token)};
        renew_at_us = expires_us = INT64_MAX;
    } else if (role() && token_file()) {
        fetch_keys = assume_role;
    } else if (get_variable(CONTAINER_URL_VARIABLE) && !access_key &&
               !setting_given(SETTING_S3_ROLE)) {
        fetch_keys = fetch_from_container;
    } else {
        return fail(err, EINVAL,
                    "S3 needs --s3-access-key and --s3-secret-key, or --s3-role and "
                    "--s3-token-file, or " CONTAINER_URL_VARIABLE);
    }
    return 0;
}

static int renew(struct error *err)
{
    AUTO_S3_CREDENTIALS struct s3_credentials fresh = {0};
    AUTO_FREE char *expiration = NULL;

    TRY(fetch_keys(&fresh, &expiration, err));
    if (xml_time_us(expiration) <= wall_us())
        return fail(err, EIO, "the temporary keys have expired already; check this host's clock");
    s3_credentials_done(&current);
    current = (struct s3_credentials){TAKE(fresh.access_key), TAKE(fresh.secret_key),
                                      TAKE(fresh.session_token)};
    expires_us = xml_time_us(expiration);
    renew_at_us = (wall_us() + expires_us) / 2;
    return 0;
}

/*
 * Keys are renewed halfway through their lifetime. If that fails, they are used until they expire.
 */
static int copy_current(struct s3_credentials *credentials, struct error *err)
{
    if (wall_us() >= renew_at_us && renew(&last_failure) < 0)
        renew_at_us = wall_us() + RENEW_RETRY_DELAY_US;
    if (wall_us() >= expires_us)
        return fail(err, EIO, "%s",
                    last_failure.code ? last_failure.message : "the temporary keys have expired");
    *credentials = (struct s3_credentials){xstrdup(current.access_key), xstrdup(current.secret_key),
                                           xstrdup(current.session_token)};
    return 0;
}

int s3_credentials_get(struct s3_credentials *credentials, struct error *err)
{
    pthread_mutex_lock(&lock);
    int result = copy_current(credentials, err);
    pthread_mutex_unlock(&lock);
    return result;
}

void s3_credentials_done(struct s3_credentials *credentials)
{
    free(credentials->access_key);
    free(credentials->secret_key);
    free(credentials->session_token);
}
