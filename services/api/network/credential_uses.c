#include "services/api/network/credential_uses.h"

#include <string.h>

#include "bus/bus.h"
#include "lib/digest.h"

/* Each use of a credential by a sandbox that is not deleted. */
#define SELECT_USES \
    "SELECT c.id, c.org_id, sealed, s.id sandbox_id, node_id FROM credentials c JOIN sandboxes s" \
    " ON s.org_id = c.org_id AND credentials_of(network_policy) ? c.id AND state <> 'deleted'"

int credential_open_stored(const PGresult *rows, int row, const struct credential **credential,
                           struct error *err)
{
    const char *id = untyped_text(rows, row, "id"), *stored = untyped_text(rows, row, "sealed");
    AUTO_BUFFER struct buffer sealed = {0};

    if (!base64_decode(&sealed, stored, strlen(stored)))
        return fail(err, EBADMSG, "credential %s is damaged", id);
    return credential_decrypt(
        (struct cipher_scope){SETTING_CREDENTIAL_KEY, untyped_text(rows, row, "org_id"), id},
        buffer_bytes(&sealed), credential, err);
}

/* `uses` is from SELECT_USES. */
static int tell_gateway(const PGresult *uses, int row, struct error *err)
{
    const char *id = untyped_text(uses, row, "id"),
               *sandbox_id = untyped_text(uses, row, "sandbox_id");
    AUTO_RECORD const struct credential *credential = NULL;
    AUTO_BUFFER struct buffer sealed = {0};

    TRY(credential_open_stored(uses, row, &credential, err));
    credential_encrypt((struct cipher_scope){SETTING_GATEWAY_KEY, sandbox_id, id}, credential,
                       &sealed);
    bus_publish((struct publication){
        CREDENTIAL_SEALED, sandbox_id, .scope = untyped_text(uses, row, "node_id"),
        .body = MESSAGE(sealed_credential, sandbox_id, id, buffer_bytes(&sealed))});
    return 0;
}

static int tell_gateways(const PGresult *uses, struct error *err)
{
    int result = 0;

    for (int row = 0; row < PQntuples(uses); row++)
        result = tell_gateway(uses, row, err) ?: result;
    return result;
}

int credentials_hear_want(struct bus_event *event, struct error *err)
{
    AUTO_RESULT PGresult *uses = NULL;

    TRY(untyped_query(NULL, &uses, err, SELECT_USES " WHERE s.id = $1 AND node_id = $2",
                      event->subject_id.text, event->scope.text));
    return tell_gateways(uses, err);
}

int credential_tell_gateways(const char *id, struct error *err)
{
    AUTO_RESULT PGresult *uses = NULL;

    TRY(untyped_query(NULL, &uses, err, SELECT_USES " WHERE c.id = $1 AND node_id IS NOT NULL",
                      id));
    return tell_gateways(uses, err);
}

int credential_find_use(struct db *transaction, const char *id, PGresult **use, struct error *err)
{
    return untyped_query(transaction, use, err,
                         SELECT_USES
                         " WHERE c.id = $1 AND NOT EXISTS (SELECT FROM operations"
                         " WHERE sandbox_id = s.id AND kind = 'delete_sandbox') LIMIT 1",
                         id);
}
