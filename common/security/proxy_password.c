#include "common/security/proxy_password.h"

#include <string.h>

#include "common/security/credential_cipher.h"
#include "lib/alloc.h"
#include "lib/digest.h"
#include "lib/text.h"

static char *describe(const struct proxy *proxy)
{
    return xasprintf("proxy %s:%d", endpoint_host(&proxy->endpoint).text, proxy->endpoint.port);
}

char *proxy_password_seal(const struct proxy *proxy, const char *org_id)
{
    AUTO_FREE char *id = describe(proxy);
    AUTO_BUFFER struct buffer encrypted = {0};
    AUTO_BUFFER struct buffer text = {0};

    credential_encrypt((struct cipher_scope){SETTING_GATEWAY_KEY, org_id, id},
                       &(struct credential){1, proxy->password, TEXTS(id)}, &encrypted);
    base64_encode(&text, buffer_bytes(&encrypted));
    return buffer_take_text(&text);
}

int proxy_password_open(struct proxy *proxy, const char *org_id, const char *sealed,
                        struct error *err)
{
    AUTO_FREE char *id = describe(proxy);
    AUTO_BUFFER struct buffer encrypted = {0};
    AUTO_RECORD const struct credential *credential = NULL;

    if (!base64_decode(&encrypted, sealed, strlen(sealed)) ||
        credential_decrypt((struct cipher_scope){SETTING_GATEWAY_KEY, org_id, id},
                           buffer_bytes(&encrypted), &credential, err) < 0)
        return fail(err, EKEYREJECTED, "the password was not sealed here for this proxy");
    FORMAT(proxy->password, "%s", credential->value);
    return 0;
}
