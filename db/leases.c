#include "db/leases.h"

#define RENEWAL_BATCH_INTERVAL_MS 50
/* After five seconds an earlier time is accepted, since the node's clock may have been set back. */
#define IS_NEWEST(time_us) "(asked_us <= " time_us " OR renewed_at < now() - interval '5 seconds')"

int db_lease_is_lost(struct db *transaction, const char *node_id, bool *is_lost, struct error *err)
{
    return db_exists(transaction, is_lost, err, "SELECT FROM leases WHERE node_id = $1 AND lost",
                     node_id);
}

int db_lease_renew(const struct lease_renewal *renewal, struct renewed_lease_row **lease,
                   struct error *err)
{
    const struct lease_request *request = renewal->request;

    /* clang-format off */
    return db_batch_query(
        renewed_lease_row, lease, err, RENEWAL_BATCH_INTERVAL_MS,
        "UPDATE leases l SET asked_us = time_us, renewed_at = now(),"
        "  held_since = CASE WHEN ends_at < now() THEN now() ELSE held_since END,"
        "  ends_at = greatest(nullif(ends_at, 'infinity'),"
        "    coalesce(now() + nullif(length_ms, 0) * interval '1 ms', 'infinity'))"
        " FROM unnest($1::text[], $2::bigint[], $3::text[], $4::bool[], $5::text[], $6::bigint[])"
        "  WITH ORDINALITY input (id, time_us, host, leaving, fault, length_ms, batch_index),"
        "  " ASYNC_COMMIT
        " WHERE node_id = ANY (ARRAY(SELECT node_id FROM leases WHERE node_id = ANY ($1)"
        "    ORDER BY node_id FOR NO KEY UPDATE))"
        "  AND node_id = id AND " IS_NEWEST("time_us") " AND host_id = host AND NOT lost"
        "  AND (leaving_since IS NOT NULL) = leaving AND l.fault IS NOT DISTINCT FROM input.fault"
        " RETURNING batch_index, tenure, leaving_since < now() - interval '500 ms' has_left,"
        "  leaving OR l.fault IS NOT NULL OR (SELECT closed FROM nodes n WHERE n.id = node_id)"
        "    is_closed",
        renewal->node_id, DECIMAL(renewal->time_us), request->host_id, DECIMAL(request->leaving),
        request->fault, DECIMAL(renewal->length_ms));
    /* clang-format on */
}

int db_lease_claim(struct db *transaction, const struct lease_renewal *renewal,
                   const char *new_tenure, struct claimed_lease_row **lease, struct error *err)
{
    return db_query(
        transaction, claimed_lease_row, lease, err,
        "INSERT INTO leases AS l (node_id, host_id, tenure) VALUES ($1, $3, $4)"
        " ON CONFLICT (node_id) DO UPDATE SET claimed_at = now()"
        " RETURNING (lost OR leaving_since IS NOT NULL OR fault IS NOT NULL)"
        "    AND NOT EXISTS (SELECT FROM nodes WHERE id = $1 AND closed) was_unavailable,"
        "  host_id = $3 OR ends_at = 'infinity' OR (renewed_at < now() - interval '10 seconds'"
        "    AND NOT EXISTS (SELECT FROM sandboxes WHERE node_id = $1)) host_may_have_it,"
        "  " IS_NEWEST("$2") " request_is_newest",
        renewal->node_id, DECIMAL(renewal->time_us), renewal->request->host_id, new_tenure);
}

void db_lease_accept(struct db *transaction, const struct lease_renewal *renewal,
                     const char *new_tenure)
{
    const struct lease_request *request = renewal->request;

    db_defer(transaction,
             "UPDATE leases SET host_id = $2, lost = false, claimed_at = NULL,"
             "  ends_at = greatest(ends_at, now()), renewed_at = now(), asked_us = $5, fault = $6,"
             "  tenure = CASE host_id WHEN $2 THEN tenure ELSE $4 END,"
             "  leaving_since = CASE WHEN $3 THEN coalesce(leaving_since, now()) END"
             " WHERE node_id = $1",
             renewal->node_id, request->host_id, DECIMAL(request->leaving), new_tenure,
             DECIMAL(renewal->time_us), request->fault);
}

int db_lease_mark_expired_as_lost(int64_t length_ms, int64_t margin_ms, const char *new_tenure,
                                  struct id_value_row **nodes, struct error *err)
{
    return db_query(NULL, id_value_row, nodes, err,
                    "UPDATE leases SET lost = true, tenure = $2"
                    " WHERE NOT lost AND ends_at < now() - $1::bigint * interval '1 ms'"
                    "  AND (ends_at < now() - interval '10 minutes' OR claimed_at > ends_at"
                    "    OR EXISTS (SELECT FROM leases WHERE ends_at > now()"
                    "      AND held_since < now() - $3::bigint * interval '1 ms'))"
                    " RETURNING node_id id",
                    DECIMAL(margin_ms), new_tenure, DECIMAL(length_ms + margin_ms));
}
