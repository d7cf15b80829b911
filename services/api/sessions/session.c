#include "services/api/sessions/session.h"

#include <string.h>

#include "db/expressions.h"
#include "lib/alloc.h"
#include "lib/digest.h"
#include "schemas/codec/frame.h"
#include "services/api/auth/auth.h"

#define TOKEN_LIFE "interval '5 minutes'"
#define SESSION_LIFE "interval '24 hours'"
#define RENEW "expires_at = now() + " SESSION_LIFE ", token_expires_at = now() + " SESSION_LIFE
/*
 * For an update that is harmless to lose: a later attach only sends a start that the agent knows.
 */
#define UNFLUSHED " FROM " UNHURRIED

static json_t *attach_view(const struct session *session, const char *token, json_t *expires_at)
{
    const char *id = session->id.text;
    bool is_http = text_equal(session->protocol.text, "http");
    json_t *transports = json_pack("[s,s]", "sec_websocket_protocol", "authorization_header");

    if (!session->port)
        json_array_insert_new(transports, 0, json_string("first_frame"));
    return json_pack("{s:o,s:o,s:s,s:o,s:o}", "url",
                     json_sprintf("/v1/sessions/%s/%s", id, is_http ? "proxy" : "attach"),
                     "events_url",
                     session->port || text_equal(session->kind.text, "terminal")
                         ? json_null()
                         : json_sprintf("/v1/sessions/%s/events", id),
                     "token", token, "expires_at", expires_at, "token_transport", transports);
}

int session_issue(struct request *request, const struct session *session, json_t **view,
                  struct error *err)
{
    const struct file_watch *watch = RECORD_AS(file_watch, session->request);
    AUTO_FREE char *path = watch ? text_to_valid_utf8(watch->place->path) : NULL;
    AUTO_FREE char *token = xasprintf(ATTACH_TOKEN_PREFIX "%s", token_new().text);
    AUTO_BUFFER struct buffer frame = {0};
    AUTO_BUFFER struct buffer encoded = {0};
    AUTO_RESULT PGresult *row = NULL;
    int issued;

    if (session->request) {
        frame_encode(&frame, (struct message){record_type_of(session->request), session->request});
        base64_encode(&encoded, buffer_bytes(&frame));
    }
    TRY(issued = untyped_query(
            NULL, &row, err,
            "INSERT INTO sessions AS s (id, sandbox_id, kind, request, token_hash, port,"
            "  protocol, path, takes_input, key_hash, token_expires_at, expires_at)"
            " VALUES ($1, $2, $3, $4, $5, nullif($6, 0), nullif($7, ''), $8, $9,"
            "  nullif($10, ''), now() + " TOKEN_LIFE ", now() + " SESSION_LIFE ")"
            " ON CONFLICT (id) DO UPDATE SET token_hash = $5, updated_at = now(),"
            "  key_hash = excluded.key_hash, token_expires_at = excluded.token_expires_at"
            "  WHERE s.state IN ('pending', 'open')"
            " RETURNING to_json(token_expires_at) expiry, " SESSION_ITEM " item",
            session->id.text, session->sandbox_id.text, session->kind.text, encoded.data,
            digest_of_text(token).text, DECIMAL(session->port), session->protocol.text, path,
            DECIMAL(session->takes_input), request->key_hash.text));
    if (!issued) {
        int result = refuse(request, err, CONFLICT, "session %s has ended", session->id.text);

        request_add_detail(request, "reason", "session_ended");
        return result;
    }
    *view = untyped_json(row, 0, "item");
    json_object_set_new(*view, "attach",
                        attach_view(session, token, untyped_json(row, 0, "expiry")));
    return 0;
}

int session_load(struct request *request, struct session *session, struct error *err)
{
    const char *id = request_parameter(request, "session_id");
    AUTO_RESULT PGresult *row = NULL;
    AUTO_BUFFER struct buffer frame = {0};
    int found =
        untyped_query(NULL, &row, err,
                      "SELECT sandbox_id, kind, protocol, port, takes_input, request, timeline"
                      " FROM sessions WHERE id = $1",
                      id);

    if (found <= 0)
        return found ?: refuse(request, err, NOT_FOUND, "session %s has expired", id);
    *session = (struct session){id_copy(id),
                                id_copy(untyped_text(row, 0, "sandbox_id")),
                                id_copy(untyped_text(row, 0, "kind")),
                                id_copy(untyped_text(row, 0, "protocol")),
                                untyped_integer(row, 0, "port"),
                                untyped_boolean(row, 0, "takes_input"),
                                .has_timeline = untyped_text(row, 0, "timeline") != NULL,
                                .timeline = untyped_integer(row, 0, "timeline")};

    const char *encoded = untyped_text(row, 0, "request");
    if (!encoded)
        return 0;
    if (!base64_decode(&frame, encoded, strlen(encoded)))
        return fail(err, EBADMSG, "the record of session %s is damaged", id);
    return frame_decode(buffer_bytes(&frame), &session->request, err);
}

int session_mark_attached(const struct session *session, const struct target *target,
                          struct error *err)
{
    return untyped_query(
        NULL, NULL, err,
        "UPDATE sessions SET state = replace(state, 'pending', 'open'), updated_at = now(),"
        "  request = CASE kind WHEN 'file_watch' THEN request END,"
        "  attach_count = attach_count + 1, timeline = coalesce(timeline, $2), " RENEW UNFLUSHED
        " WHERE id = $1 AND state <> 'revoked'",
        session->id.text, DECIMAL(target->timeline));
}

int session_mark_closed(const struct session *session, struct error *err)
{
    return untyped_query(NULL, NULL, err,
                         "UPDATE sessions SET state = 'closed', updated_at = now()" UNFLUSHED
                         " WHERE id = $1 AND state = 'open'",
                         session->id.text);
}

struct guard session_guard(const struct session *session, const char **reason)
{
    return (struct guard){
        session->id.text,
        "UPDATE sessions SET " RENEW UNFLUSHED " WHERE id = $1 AND state <> 'revoked'", reason};
}

void session_done(struct session *session)
{
    record_free(session->request);
}
