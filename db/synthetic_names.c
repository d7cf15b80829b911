#include "db/synthetic_names.h"

int db_synthetic_name_find(const char *org_id, int64_t address, struct synthetic_name_row **row,
                           struct error *err)
{
    return db_query(NULL, synthetic_name_row, row, err,
                    "SELECT name FROM synthetic_names WHERE org_id = $1 AND address = $2", org_id,
                    DECIMAL(address));
}

int db_synthetic_name_record(const char *org_id, const struct synthetic_name *name,
                             struct error *err)
{
    return db_execute(NULL, err,
                      "INSERT INTO synthetic_names SELECT $1, $2, $3 FROM " ASYNC_COMMIT
                      " ON CONFLICT (org_id, address) DO UPDATE SET name = $3, learned_at = now()",
                      org_id, DECIMAL(name->address), name->name);
}

int db_synthetic_name_trim(const char *org_id, int64_t count, struct error *err)
{
    return db_execute(NULL, err,
                      "DELETE FROM synthetic_names WHERE org_id = $1 AND learned_at <= (SELECT"
                      "  learned_at FROM synthetic_names WHERE org_id = $1"
                      "  ORDER BY 1 DESC OFFSET $2 LIMIT 1)",
                      org_id, DECIMAL(count));
}
