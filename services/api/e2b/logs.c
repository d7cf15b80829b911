#include "services/api/e2b/logs.h"

#include "db/sandbox_views.h"
#include "lib/alloc.h"
#include "services/api/e2b/identity.h"
#include "services/api/e2b/views.h"
#include "services/api/http/input.h"

#define MAX_LINES 1000
#define LOGGER "lifecycle"

int e2b_logs(struct request *request, struct error *err)
{
    struct input query = input_of_query(request);
    json_auto_t *lines = json_array(), *entries = json_array();
    AUTO_ROWS struct e2b_log_row *rows = NULL;
    AUTO_ROWS struct e2b_sandbox_row *sandbox = NULL;
    int64_t start_ms = 0, limit = MAX_LINES;
    struct id id;

    TRY(input_integer(&query, "start", FIELD_OPTIONAL, 0, INT64_MAX, &start_ms, err));
    TRY(input_integer(&query, "limit", FIELD_OPTIONAL, 0, MAX_LINES, &limit, err));
    TRY(e2b_read_sandbox_id(request, &id, err));
    TRY(db_sandbox_read_e2b_log(request->org_id.text, id.text, start_ms, limit, &rows, err));
    /* A killed sandbox still has its log, so look for the sandbox only if there is none. */
    if (db_row_count(rows) == 0)
        TRY(e2b_load(request, &id, &sandbox, err));
    for (size_t i = 0; i < db_row_count(rows); i++) {
        const struct e2b_log_row *row = &rows[i];
        json_auto_t *record = json_pack("{s:s,s:s,s:s}", "level", row->level, "logger", LOGGER,
                                        "message", row->message);
        AUTO_FREE char *line = json_serialize(record);

        json_array_append_new(lines, json_pack("{s:s,s:s}", "timestamp", row->time, "line", line));
        json_array_append_new(entries, json_pack("{s:s,s:s,s:s,s:{s:s}}", "timestamp", row->time,
                                                 "level", row->level, "message", row->message,
                                                 "fields", "logger", LOGGER));
    }
    return reply_json(request, 200, json_pack("{s:O,s:O}", "logs", lines, "logEntries", entries));
}
