#include "db/build_logs.h"

#include "db/builds.h"
#include "lib/alloc.h"

#define COUNT_LINES \
    UPDATE_BUILD_LOG_SIZE("$6", "$4", "attempt_id = $1 AND ($2 = 'builder' OR log_bytes < $5)")

int db_build_log_read(const char *build_id, int64_t after, int64_t limit,
                      struct build_log_row **rows, struct error *err)
{
    return db_query(NULL, build_log_row, rows, err,
                    "SELECT line, to_json(logged_at) #>> '{}' AS time, source, message"
                    " FROM build_logs WHERE build_id = $1 AND line > $2::bigint"
                    " ORDER BY line LIMIT $3",
                    build_id, DECIMAL(after), DECIMAL(limit));
}

int db_build_log_append(const struct new_log_lines *lines, bool *filled, struct error *err)
{
    AUTO_FREE char *text = json_serialize(lines->lines);

    return db_exists(
        NULL, filled, err,
        "WITH build AS (" COUNT_LINES "),"
        " inserted AS (INSERT INTO build_logs (build_id, line, source, message)"
        "  SELECT id, log_lines - $6 + number, $2, message"
        "  FROM build, json_array_elements_text($3) WITH ORDINALITY lines (message, number))"
        " SELECT FROM build WHERE log_bytes >= $5",
        lines->attempt_id, lines->is_output ? "output" : "builder", text, DECIMAL(lines->size),
        DECIMAL(lines->max_size), DECIMAL((int64_t)json_array_size(lines->lines)));
}

int db_build_log_purge_finished(const char *age, struct error *err)
{
    return db_execute(NULL, err,
                      "DELETE FROM build_logs USING builds"
                      " WHERE id = build_id AND completed_at < now() - $1::interval",
                      age);
}
