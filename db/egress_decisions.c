#include "db/egress_decisions.h"

#include "lib/clock.h"

#define DENIALS_SINCE \
    "egress_decisions WHERE sandbox_id = $1 AND verdict = 'deny' AND decided_at >= $2"

int db_egress_decision_list(const char *sandbox_id, struct db_page page, struct page_row **rows,
                            struct error *err)
{
    return db_query(
        NULL, page_row, rows, err,
        "SELECT id AS key, json_build_object('decision_id', id, 'time', decided_at,"
        "  'protocol', protocol, 'host', host, 'port', port, 'verdict', verdict, 'rule', rule,"
        "  'credential_rule', credential_rule, 'error', error, 'bytes_sent', bytes_sent,"
        "  'bytes_received', bytes_received, 'skipped', skipped) item"
        " FROM egress_decisions WHERE sandbox_id = $1 AND id > $2 ORDER BY id LIMIT $3",
        sandbox_id, page.after ?: "", DECIMAL(page.limit));
}

int db_egress_decision_has_denial_since(const char *sandbox_id, int64_t since_us, bool *found,
                                        struct error *err)
{
    struct timestamp since = timestamp_of(since_us);

    return db_exists(NULL, found, err, "SELECT FROM " DENIALS_SINCE " LIMIT 1", sandbox_id,
                     since.text);
}

int db_egress_decision_list_denials(const char *sandbox_id, int64_t since_us, int64_t limit,
                                    struct denial_row **rows, struct error *err)
{
    struct timestamp since = timestamp_of(since_us);

    return db_query(NULL, denial_row, rows, err,
                    "SELECT host, port, protocol, rule FROM (SELECT host, port, protocol, rule,"
                    "    min(id) first_id,"
                    "    bool_and(protocol = 'dns') OVER (PARTITION BY host) only_looked_up"
                    "  FROM " DENIALS_SINCE " GROUP BY host, port, protocol, rule) denials"
                    " WHERE protocol <> 'dns' OR only_looked_up ORDER BY first_id LIMIT $3",
                    sandbox_id, since.text, DECIMAL(limit));
}

int db_egress_decision_record(const struct egress_decision *decision, struct error *err)
{
    AUTO_FREE char *error = decision->error ? text_to_valid_utf8(decision->error) : NULL;
    AUTO_FREE char *rule = text_to_valid_utf8(decision->rule);
    struct timestamp time = timestamp_of(decision->time_us);

    return db_execute(
        NULL, err,
        "INSERT INTO egress_decisions AS d SELECT id, $2, $3, $4, $5, nullif($6::int, 0),"
        "  $7, $8, $9, $10, $11, $12, $13 FROM sandboxes, " ASYNC_COMMIT " WHERE id = $1"
        " ON CONFLICT (sandbox_id, id) DO UPDATE SET protocol = $4, error = $10,"
        "  credential_rule = $9, bytes_sent = $11, bytes_received = $12"
        " WHERE d.bytes_sent <= $11 AND d.bytes_received <= $12",
        decision->sandbox_id, decision->decision_id, time.text, decision->protocol, decision->host,
        DECIMAL(decision->port), decision->verdict, rule, decision->credential_rule, error,
        DECIMAL(decision->bytes_sent), DECIMAL(decision->bytes_received),
        DECIMAL(decision->skipped));
}

int db_egress_decision_trim(const char *sandbox_id, int64_t count, struct error *err)
{
    return db_execute(NULL, err,
                      "DELETE FROM egress_decisions WHERE sandbox_id = $1 AND id <= (SELECT id"
                      "  FROM egress_decisions WHERE sandbox_id = $1"
                      "  ORDER BY id DESC OFFSET $2 LIMIT 1)",
                      sandbox_id, DECIMAL(count));
}
