#include "db/egress_decisions.h"

int db_egress_decision_list(const char *sandbox_id, struct db_page page, struct page_row **rows,
                            struct error *err)
{
    return db_query(
        NULL, page_row, rows, err,
        "SELECT id AS key, json_build_object('time', decided_at, 'protocol', protocol,"
        "  'host', host, 'port', port, 'verdict', verdict, 'rule', rule,"
        "  'credential_rule', credential_rule, 'error', error, 'bytes_sent', bytes_sent,"
        "  'bytes_received', bytes_received, 'skipped', skipped) item"
        " FROM egress_decisions WHERE sandbox_id = $1 AND id > $2 ORDER BY id LIMIT $3",
        sandbox_id, page.after ?: "", DECIMAL(page.limit));
}
