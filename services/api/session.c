#include "services/api/session.h"

#include <string.h>

#include "lib/alloc.h"
#include "lib/digest.h"
#include "schemas/frame.h"
#include "services/api/auth.h"

#define TOKEN_LIFE "interval '5 minutes'"
#define SESSION_LIFE "interval '24 hours'"

int session_issue(struct request *request, const struct session *session, const char *kind,
                  struct message first_frame, json_t **view, struct error *err)
{
    AUTO_FREE char *token = xasprintf(ATTACH_TOKEN_PREFIX "%s", token_new().text);
    AUTO_BUFFER struct buffer frame = {0};
    AUTO_BUFFER struct buffer encoded = {0};
    AUTO_ROWS PGresult *row = NULL;
    int issued;

    frame_encode(&frame, first_frame);
    base64_encode(&encoded, buffer_bytes(&frame));
    TRY(issued = db_query(
            NULL, &row, err,
            "INSERT INTO sessions AS s (id, sandbox_id, kind, request, token_hash, "
            "token_expires_at, expires_at)"
            " VALUES ($1, $2, $3, $4, $5, now() + " TOKEN_LIFE ", now() + " SESSION_LIFE ")"
            " ON CONFLICT (id) DO UPDATE SET token_hash = $5, token_expires_at = "
            "excluded.token_expires_at,"
            "  updated_at = now() WHERE s.state IN ('pending', 'open')"
            " RETURNING json_build_object('sandbox_id', sandbox_id, 'state', state, 'created_at', "
            "created_at,"
            "  'updated_at', updated_at, 'expires_at', expires_at, 'attach', json_build_object("
            "    'url', '/v1/sessions/' || id || '/attach', 'events_url', '/v1/sessions/' || id || "
            "'/events',"
            "    'expires_at', token_expires_at, 'token_transport', "
            "json_build_array('authorization_header'))) item",
            session->id.text, session->sandbox_id.text, kind, encoded.data,
            digest_of_text(token).text));
    if (!issued) {
        int result = refuse(request, err, CONFLICT, "session %s has ended", session->id.text);

        request_add_detail(request, "reason", "session_ended");
        return result;
    }
    *view = db_json(row, 0, "item");
    json_object_set_new(json_object_get(*view, "attach"), "token", json_string(token));
    return 0;
}

int session_load(const char *id, struct session *session, struct error *err)
{
    AUTO_ROWS PGresult *row = NULL;
    AUTO_BUFFER struct buffer frame = {0};
    int found =
        db_query(NULL, &row, err, "SELECT sandbox_id, request FROM sessions WHERE id = $1", id);

    if (found <= 0)
        return found ?: fail(err, ENOENT, "session %s has expired", id);
    session->id = id_copy(id);
    session->sandbox_id = id_copy(db_text(row, 0, "sandbox_id"));

    const char *encoded = db_text(row, 0, "request");
    if (!encoded)
        return 0;
    if (!base64_decode(&frame, encoded, strlen(encoded)))
        return fail(err, EBADMSG, "the record of session %s is damaged", id);
    return frame_decode(buffer_bytes(&frame), &session->request, err);
}

/* Neither waits for a flush: if it is lost, a later attach sends a start that the agent knows. */
int session_mark_attached(const struct session *session, struct error *err)
{
    return db_query(NULL, NULL, err,
                    "UPDATE sessions SET state = replace(state, 'pending', 'open'), request = "
                    "NULL, updated_at = now(),"
                    "  attach_count = attach_count + 1, expires_at = now() + " SESSION_LIFE
                    ", token_expires_at = now() + " SESSION_LIFE
                    " FROM set_config('synchronous_commit', 'off', true) WHERE id = $1",
                    session->id.text);
}

int session_mark_closed(const struct session *session, struct error *err)
{
    return db_query(
        NULL, NULL, err,
        "UPDATE sessions SET state = 'closed', updated_at = now()"
        " FROM set_config('synchronous_commit', 'off', true) WHERE id = $1 AND state = 'open'",
        session->id.text);
}

void session_done(struct session *session)
{
    record_free(session->request);
}
