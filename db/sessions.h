/* The table `sessions`: processes, terminals, ports and file watches that a token may attach to. */
#pragma once

#include "db/results.h"

/* Rows */

struct new_session {
    const char *id, *sandbox_id, *kind, *token_hash;
    const char *key_hash; /* of the key that asked for the token, or "" */
    const char *request;  /* the frame for the agent in base64, or NULL */
    bool takes_input;
    int64_t port;         /* or 0 */
    const char *protocol; /* of the port; "" or NULL if there is none */
    const char *path;     /* of a file watch, or NULL */
    bool is_reopened;
};

DB_ROW(issued_session_row,
    DB_JSON(token_expires_at)
    DB_JSON(item));

DB_ROW(session_row,
    DB_TEXT(sandbox_id)
    DB_TEXT(kind)
    DB_TEXT(protocol)
    DB_INT(port)
    DB_BOOL(takes_input)
    DB_TEXT(request)
    DB_BOOL(has_timeline)
    DB_INT(timeline));

DB_ROW(session_owner_row,
    DB_TEXT(id)
    DB_TEXT(org_id)
    DB_TEXT(key_hash));

/* Reads */

/* Finds the session of a token that has not expired, and whose key has not been revoked. */
int db_session_authenticate(const char *token_hash, struct session_owner_row **row,
                            struct error *err) MUST_CHECK;
int db_session_get(const char *id, struct session_row **row, struct error *err) MUST_CHECK;
int db_session_view(const char *sandbox_id, const char *id, json_t **view, struct error *err)
    MUST_CHECK;
/* `kind` is NULL for every kind. */
int db_session_list(const char *sandbox_id, const char *kind, struct db_page page,
                    struct page_row **rows, struct error *err) MUST_CHECK;
/* Counts the sessions that can still be attached to. `except_id` may be NULL. */
int db_session_count_active(const char *sandbox_id, const char *except_id, int64_t *count,
                            struct error *err) MUST_CHECK;

/* Writes */

/* Inserts a session, or gives the one with that id a new token. Gives no row if that belongs to
 * another sandbox, or has ended and is not reopened. */
int db_session_issue(const struct new_session *session, struct issued_session_row **row,
                     struct error *err) MUST_CHECK;
/* Opens and renews the session. The first call records the sandbox's timeline. */
int db_session_mark_attached(const char *id, int64_t timeline, struct error *err) MUST_CHECK;
int db_session_mark_closed(const char *id, struct error *err) MUST_CHECK;
/* Postpones the expiry of the session and its token, unless it is revoked or gone. */
int db_session_renew(const char *id, bool *renewed, struct error *err) MUST_CHECK;
int db_session_revoke(const char *sandbox_id, const char *id, json_t **view, struct error *err)
    MUST_CHECK;
int db_session_purge_expired(struct error *err) MUST_CHECK;
