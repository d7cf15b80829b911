#include "db/scheduler/server.h"

DB_ROW(server_start_row, DB_INT(seconds));

int db_server_start_time(int64_t *seconds, struct error *err)
{
    AUTO_ROWS struct server_start_row *row = NULL;

    TRY(db_query(NULL, server_start_row, &row, err,
                 "SELECT extract(epoch FROM pg_postmaster_start_time())::bigint seconds"));
    *seconds = row->seconds;
    return 0;
}
