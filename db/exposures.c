#include "db/exposures.h"

#define EXPOSURE_COLUMNS \
    "id, port, open is_open, visibility = 'public' is_public," \
    " json_build_object('port', port, 'protocol', 'tcp', 'visibility', visibility," \
    "  'desired_state', CASE WHEN open THEN 'open' ELSE 'closed' END, 'apply_state', 'applied'," \
    "  'last_error', null, 'url', null, 'created_at', created_at, 'updated_at', updated_at) item"

int db_exposure_list(const char *sandbox_id, struct exposure_row **rows, struct error *err)
{
    return db_query(NULL, exposure_row, rows, err,
                    "SELECT NULL former_id, " EXPOSURE_COLUMNS
                    " FROM exposures WHERE sandbox_id = $1 ORDER BY port",
                    sandbox_id);
}

int db_exposure_find_open(const char *sandbox_id, int64_t port, struct open_port_row **row,
                          struct error *err)
{
    return db_query(NULL, open_port_row, row, err,
                    "SELECT e.id, org_id, visibility = 'public' is_public"
                    " FROM exposures e JOIN sandboxes s ON s.id = sandbox_id"
                    " WHERE sandbox_id = $1 AND port = $2 AND open AND s.state <> 'deleted'",
                    sandbox_id, DECIMAL(port));
}

int db_exposure_exists(const char *id, bool *exists, struct error *err)
{
    return db_exists(NULL, exists, err, "SELECT FROM exposures WHERE id = $1", id);
}

int db_exposure_count_open(const char *sandbox_id, const char *except_port, int64_t *count,
                           struct error *err)
{
    return db_query_integer(count, err,
                            "SELECT count(*) AS number FROM exposures"
                            " WHERE sandbox_id = $1 AND open AND port IS DISTINCT FROM $2",
                            sandbox_id, except_port);
}

int db_exposure_upsert(const struct exposure_change *change, struct exposure_row **row,
                       struct error *err)
{
    return db_query(NULL, exposure_row, row, err,
                    "INSERT INTO exposures AS e (id, sandbox_id, port, open, visibility)"
                    " VALUES ($1, $2, $3, $4, coalesce($5, 'private'))"
                    " ON CONFLICT (sandbox_id, port) DO UPDATE SET open = $4, updated_at = now(),"
                    "  visibility = coalesce($5, e.visibility),"
                    "  id = CASE WHEN e.open AND $4 AND e.visibility = $5 THEN e.id ELSE $1 END"
                    " RETURNING (SELECT id FROM exposures WHERE sandbox_id = $2 AND port = $3)"
                    "  former_id, " EXPOSURE_COLUMNS,
                    change->new_id, change->sandbox_id, DECIMAL(change->port),
                    DECIMAL(change->open), change->visibility);
}

int db_exposure_prune_closed(const char *sandbox_id, int64_t except_port, int64_t keep,
                             struct error *err)
{
    return db_execute(NULL, err,
                      "DELETE FROM exposures WHERE id IN (SELECT id FROM exposures"
                      "  WHERE sandbox_id = $1 AND NOT open AND port <> $2"
                      "  ORDER BY updated_at DESC OFFSET $3)",
                      sandbox_id, DECIMAL(except_port), DECIMAL(keep));
}
