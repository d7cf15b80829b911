#include "services/api/network/credential_uses.h"

#include <string.h>

#include "bus/bus.h"
#include "db/credentials.h"
#include "lib/digest.h"

int credential_decrypt_stored(const char *org_id, const char *id, const char *stored,
                              const struct credential **credential, struct error *err)
{
    AUTO_BUFFER struct buffer encrypted = {0};

    if (!base64_decode(&encrypted, stored, strlen(stored)))
        return fail(err, EBADMSG, "credential %s is damaged", id);
    return credential_decrypt((struct cipher_scope){SETTING_CREDENTIAL_KEY, org_id, id},
                              buffer_bytes(&encrypted), credential, err);
}

static int publish_one(const struct credential_use_row *use, struct error *err)
{
    AUTO_RECORD const struct credential *credential = NULL;
    AUTO_BUFFER struct buffer encrypted = {0};

    TRY(credential_decrypt_stored(use->org_id, use->id, use->sealed, &credential, err));
    credential_encrypt((struct cipher_scope){SETTING_GATEWAY_KEY, use->sandbox_id, use->id},
                       credential, &encrypted);
    bus_publish((struct publication){
        CREDENTIAL_SEALED, use->sandbox_id, .scope = use->node_id,
        .body = MESSAGE(sealed_credential, use->sandbox_id, use->id, buffer_bytes(&encrypted))});
    return 0;
}

/* One damaged credential does not keep the others from being sent. */
static int publish_all(const struct credential_use_row *uses, struct error *err)
{
    int result = 0;

    for (size_t i = 0; i < db_row_count(uses); i++)
        if (publish_one(&uses[i], err) < 0)
            result = failed(err);
    return result;
}

int credential_handle_wanted(struct bus_event *event, struct error *err)
{
    const char *id = event->subject_id.text, *node_id = event->scope.text;
    AUTO_ROWS struct credential_use_row *uses = NULL;

    if (id_is_valid(id, "snap_"))
        TRY(db_credential_list_uses_by_start_script(id, node_id, &uses, err));
    else
        TRY(db_credential_list_uses_by_sandbox(id, node_id, &uses, err));
    return publish_all(uses, err);
}

int credential_publish_to_gateways(const char *id, struct error *err)
{
    AUTO_ROWS struct credential_use_row *uses = NULL;

    TRY(db_credential_list_active_uses(id, &uses, err));
    return publish_all(uses, err);
}
