#include "services/api/sessions/session.h"

#include <string.h>

#include "db/sessions.h"
#include "lib/alloc.h"
#include "lib/digest.h"
#include "schemas/codec/frame.h"
#include "services/api/auth/auth.h"

const struct enum_type session_kind_enum = ENUM_TYPE("session kind", SESSION_KINDS);
const struct enum_type port_protocol_enum = ENUM_TYPE("port protocol", PORT_PROTOCOLS);

static json_t *attach_view(const struct session *session, const char *token, json_t *expires_at)
{
    const char *id = session->id.text;
    bool is_http = session->protocol == PORT_PROTOCOL_HTTP;
    json_t *transports = json_pack("[s,s]", "sec_websocket_protocol", "authorization_header");

    if (!session->port)
        json_array_insert_new(transports, 0, json_string("first_frame"));
    return json_pack("{s:o,s:o,s:s,s:o,s:o}", "url",
                     json_sprintf("/v1/sessions/%s/%s", id, is_http ? "proxy" : "attach"),
                     "events_url",
                     session->port || session->kind == SESSION_TERMINAL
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
    AUTO_ROWS struct issued_session_row *row = NULL;

    if (session->request) {
        frame_encode(&frame, (struct message){record_type_of(session->request), session->request});
        base64_encode(&encoded, buffer_bytes(&frame));
    }
    struct digest token_hash = digest_of_text(token);
    struct new_session columns = {
        .id = session->id.text,
        .sandbox_id = session->sandbox_id.text,
        .kind = enum_name(&session_kind_enum, session->kind),
        .token_hash = token_hash.text,
        .key_hash = request->key_hash.text,
        .request = encoded.data,
        .takes_input = session->takes_input,
        .port = session->port,
        .protocol = enum_name(&port_protocol_enum, session->protocol),
        .path = path,
        .is_reopened = session->is_reopened,
    };
    TRY(db_session_issue(&columns, &row, err));
    if (!row && session->is_reopened)
        return refuse(request, err, CONFLICT,
                      "the process was started in the sandbox that this one is a copy of");
    if (!row) {
        int result = refuse(request, err, CONFLICT, "session %s has ended", session->id.text);

        request_add_detail(request, "reason", "session_ended");
        return result;
    }
    *view = json_incref(row->item);
    json_object_set_new(*view, "attach",
                        attach_view(session, token, json_incref(row->token_expires_at)));
    return 0;
}

int session_load(struct request *request, struct session *session, struct error *err)
{
    const char *id = request_parameter(request, "session_id");
    AUTO_ROWS struct session_row *row = NULL;
    AUTO_BUFFER struct buffer frame = {0};

    TRY(db_session_get(id, &row, err));
    if (!row)
        return refuse(request, err, NOT_FOUND, "session %s has expired", id);
    *session = (struct session){
        .id = id_copy(id),
        .sandbox_id = id_copy(row->sandbox_id),
        .kind = enum_parse(&session_kind_enum, row->kind),
        .protocol = enum_parse(&port_protocol_enum, row->protocol),
        .port = row->port,
        .takes_input = row->takes_input,
        .has_timeline = row->has_timeline,
        .timeline = row->timeline,
    };

    const char *encoded = row->request;
    if (!encoded)
        return 0;
    if (!base64_decode(&frame, encoded, strlen(encoded)))
        return fail(err, EBADMSG, "the record of session %s is damaged", id);
    return frame_decode(buffer_bytes(&frame), &session->request, err);
}

int session_mark_attached(const struct session *session, const struct target *target,
                          struct error *err)
{
    return db_session_mark_attached(session->id.text, target->timeline, err);
}

int session_mark_closed(const struct session *session, struct error *err)
{
    return db_session_mark_closed(session->id.text, err);
}

struct ingress_watch session_ingress_watch(const struct session *session, const char **reason)
{
    return (struct ingress_watch){session->id.text, db_session_renew, reason};
}

void session_done(struct session *session)
{
    record_free(session->request);
}
