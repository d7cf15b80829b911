#include "db/sessions.h"

#include "db/purge.h"

#define TOKEN_LIFETIME "interval '5 minutes'"
#define SESSION_LIFETIME "interval '24 hours'"
#define RENEW \
    "expires_at = now() + " SESSION_LIFETIME ", token_expires_at = now() + " SESSION_LIFETIME

#define KEY_IS_REVOKED "(key_hash IS NOT NULL AND NOT key_is_valid(key_hash))"
#define SESSION_VIEW \
    "jsonb_build_object('id', s.id, 'sandbox_id', sandbox_id, 'kind', kind, 'state'," \
    " CASE WHEN s.state <> 'closed' AND " KEY_IS_REVOKED " THEN 'revoked' ELSE s.state END," \
    " 'reconnect_count', greatest(attach_count - 1, 0), 'last_reconnect_reason', null," \
    " 'scopes', json_build_array(kind || ':connect'), 'target_port', port," \
    " 'target_protocol', protocol, 'target_path', path, 'attach', null," \
    " 'created_at', s.created_at, 'updated_at', s.updated_at, 'expires_at', s.expires_at) item"

int db_session_authenticate(const char *token_hash, struct session_owner_row **row,
                            struct error *err)
{
    return db_query(NULL, session_owner_row, row, err,
                    "SELECT id, (SELECT org_id FROM sandboxes WHERE id = sandbox_id), key_hash"
                    " FROM sessions WHERE token_hash = $1 AND token_expires_at > now()"
                    "  AND NOT " KEY_IS_REVOKED,
                    token_hash);
}

int db_session_get(const char *id, struct session_row **row, struct error *err)
{
    return db_query(NULL, session_row, row, err,
                    "SELECT sandbox_id, kind, protocol, port, takes_input, request, timeline,"
                    "  timeline IS NOT NULL has_timeline FROM sessions WHERE id = $1",
                    id);
}

int db_session_view(const char *sandbox_id, const char *id, json_t **view, struct error *err)
{
    return db_query_view(
        view, err, "SELECT " SESSION_VIEW " FROM sessions s WHERE sandbox_id = $1 AND id = $2",
        sandbox_id, id);
}

int db_session_list(const char *sandbox_id, const char *kind, struct db_page page,
                    struct page_row **rows, struct error *err)
{
    return db_query(
        NULL, page_row, rows, err,
        "SELECT id AS key, " SESSION_VIEW " FROM sessions s"
        " WHERE sandbox_id = $1 AND id > $2 AND kind = coalesce($4, kind) ORDER BY id LIMIT $3",
        sandbox_id, page.after ?: "", DECIMAL(page.limit), kind);
}

int db_session_count_active(const char *sandbox_id, const char *except_id, int64_t *count,
                            struct error *err)
{
    return db_query_integer(count, err,
                            "SELECT count(*) AS number FROM sessions WHERE sandbox_id = $1"
                            " AND state IN ('pending', 'open') AND token_expires_at > now()"
                            " AND id IS DISTINCT FROM $2",
                            sandbox_id, except_id);
}

int db_session_issue(const struct new_session *session, struct issued_session_row **row,
                     struct error *err)
{
    return db_query(NULL, issued_session_row, row, err,
                    "INSERT INTO sessions AS s (id, sandbox_id, kind, request, token_hash, port,"
                    "  protocol, path, takes_input, key_hash, token_expires_at, expires_at)"
                    " VALUES ($1, $2, $3, $4, $5, nullif($6, 0), nullif($7, ''), $8, $9,"
                    "  nullif($10, ''), now() + " TOKEN_LIFETIME ", now() + " SESSION_LIFETIME ")"
                    " ON CONFLICT (id) DO UPDATE SET token_hash = $5, updated_at = now(),"
                    "  key_hash = excluded.key_hash, token_expires_at = excluded.token_expires_at,"
                    "  state = CASE WHEN $11 THEN 'open' ELSE s.state END,"
                    "  timeline = CASE WHEN $11 THEN NULL ELSE s.timeline END"
                    "  WHERE s.sandbox_id = $2 AND (s.state IN ('pending', 'open') OR $11)"
                    " RETURNING to_json(token_expires_at) token_expires_at, " SESSION_VIEW,
                    session->id, session->sandbox_id, session->kind, session->request,
                    session->token_hash, DECIMAL(session->port), session->protocol, session->path,
                    DECIMAL(session->takes_input), session->key_hash,
                    DECIMAL(session->is_reopened));
}

/*
 * This and the next two do not wait for the disk. If one is lost, a later attach at worst sends the
 * agent a request that it already knows.
 */
int db_session_mark_attached(const char *id, int64_t timeline, struct error *err)
{
    return db_execute(
        NULL, err,
        "UPDATE sessions SET state = replace(state, 'pending', 'open'), updated_at = now(),"
        "  request = CASE kind WHEN 'file_watch' THEN request END,"
        "  attach_count = attach_count + 1, timeline = coalesce(timeline, $2), " RENEW
        " FROM " ASYNC_COMMIT " WHERE id = $1 AND state <> 'revoked'",
        id, DECIMAL(timeline));
}

int db_session_mark_closed(const char *id, struct error *err)
{
    return db_execute(NULL, err,
                      "UPDATE sessions SET state = 'closed', updated_at = now() FROM " ASYNC_COMMIT
                      " WHERE id = $1 AND state = 'open'",
                      id);
}

int db_session_renew(const char *id, bool *renewed, struct error *err)
{
    return db_exists(NULL, renewed, err,
                     "UPDATE sessions SET " RENEW " FROM " ASYNC_COMMIT
                     " WHERE id = $1 AND state <> 'revoked'",
                     id);
}

int db_session_revoke(const char *sandbox_id, const char *id, json_t **view, struct error *err)
{
    return db_query_view(view, err,
                         "UPDATE sessions s SET state = 'revoked', request = NULL,"
                         "  token_expires_at = now(), updated_at = now()"
                         " WHERE sandbox_id = $1 AND id = $2 RETURNING " SESSION_VIEW,
                         sandbox_id, id);
}

int db_session_purge_expired(struct error *err)
{
    return db_delete_in_steps(
        err, "DELETE FROM sessions WHERE " NEXT_STEP_OF("sessions", "expires_at < now()"));
}
