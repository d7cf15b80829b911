#include "common/security/build_token.h"

#include <string.h>

#include "lib/alloc.h"
#include "lib/clock.h"
#include "lib/digest.h"
#include "lib/service/settings.h"
#include "lib/text.h"

/* Longer than a builder waits for any one operation. */
#define TOKEN_LIFETIME_US (MINUTES(20) * 1000)

static char *sign(const char *attempt_id, int64_t expires_us)
{
    AUTO_FREE char *claim = xasprintf("%s.%ld", attempt_id, expires_us);

    return xasprintf("%s.%s", claim, digest_sign(setting_required(SETTING_BUILD_KEY), claim).text);
}

char *build_token_new(const char *attempt_id)
{
    return sign(attempt_id, wall_us() + TOKEN_LIFETIME_US);
}

bool build_token_read(const char *token, struct id *attempt_id)
{
    AUTO_FREE char *copy = xstrdup(token);
    char *rest = copy;
    const char *id = strsep(&rest, "."), *expiry = strsep(&rest, ".");
    int64_t expires_us;

    if (!expiry || !text_to_integer(expiry, wall_us(), INT64_MAX, &expires_us))
        return false;

    AUTO_FREE char *expected = sign(id, expires_us);
    *attempt_id = id_copy(id);
    return secrets_match(token, expected);
}
