#include "db/server.h"

int db_server_start_time(int64_t *seconds, struct error *err)
{
    return db_query_integer(seconds, err,
                            "SELECT extract(epoch FROM pg_postmaster_start_time())::bigint number");
}

void db_server_limit_lock_wait(struct db *transaction)
{
    db_defer(transaction, "SET LOCAL lock_timeout = '200ms'");
}
