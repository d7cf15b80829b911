#include "services/api/templates/build_log.h"

#include <string.h>

#include "lib/alloc.h"
#include "lib/postgres/query.h"

#define MAX_OUTPUT_MIB 2
#define MAX_LINE_LENGTH 4096
/* What a line counts for besides its text, so that empty ones are bounded too. */
#define LINE_COST 64
#define TAIL_SIZE 600
#define TAB_WIDTH 8

/* Returns 1 if these lines have filled the log. */
static int append(const char *attempt_id, const char *source, const json_t *lines, size_t bytes,
                  struct error *err)
{
    AUTO_FREE char *text = json_serialize(lines);

    return untyped_query(
        NULL, NULL, err,
        "WITH b AS (UPDATE builds SET log_lines = log_lines + $6,"
        "    log_bytes = log_bytes + $4 WHERE attempt_id = $1"
        "    AND ($2 = 'builder' OR log_bytes < $5) RETURNING id, log_lines, log_bytes),"
        " added AS (INSERT INTO build_logs (build_id, line, source, message)"
        "  SELECT id, log_lines - $6 + place, $2, message"
        "  FROM b, json_array_elements_text($3) WITH ORDINALITY lines (message, place))"
        " SELECT FROM b WHERE log_bytes >= $5",
        attempt_id, source, text, DECIMAL((int64_t)bytes), DECIMAL(MIB(MAX_OUTPUT_MIB)),
        DECIMAL((int64_t)json_array_size(lines)));
}

int build_log_note(const char *attempt_id, const char *message, struct error *err)
{
    json_auto_t *lines = json_pack("[o]", json_text(message));

    return append(attempt_id, "builder", lines, 0, err);
}

static void end_line(struct build_output *output)
{
    AUTO_FREE char *line = buffer_take_text(&output->line);
    struct buffer *tail = &output->tail;

    if (output->pending_bytes < (size_t)MIB(MAX_OUTPUT_MIB)) {
        output->pending = output->pending ?: json_array();
        json_array_append_new(output->pending, json_text(line));
        output->pending_bytes += strlen(line) + LINE_COST;
    }
    buffer_printf(tail, "%s%s", tail->length ? "\n" : "", line);
    while (tail->length > TAIL_SIZE) {
        const char *end = strchr(tail->data, '\n');

        buffer_consume(tail, end ? (size_t)(end + 1 - tail->data) : tail->length - TAIL_SIZE);
    }
}

/* Of a line that is drawn again and again, as a progress bar is, the last state is kept. */
void build_output_add(struct build_output *output, struct bytes printed)
{
    const char *bytes = printed.data;

    for (const char *byte = bytes; byte < bytes + printed.length; byte++) {
        if (output->returned && *byte != '\n' && *byte != '\r')
            buffer_consume(&output->line, output->line.length);
        output->returned = *byte == '\r';
        if (*byte == '\t')
            buffer_printf(&output->line, "%*s", TAB_WIDTH - (int)output->line.length % TAB_WIDTH,
                          "");
        else if (*byte && *byte != '\n' && *byte != '\r')
            buffer_append(&output->line, byte, 1);
        if (*byte == '\n' || output->line.length >= MAX_LINE_LENGTH)
            end_line(output);
    }
}

int build_output_flush(struct build_output *output, struct error *err)
{
    json_auto_t *lines = TAKE(output->pending);
    int filled =
        lines ? append(output->attempt_id, "output", lines, output->pending_bytes, err) : 0;

    output->pending_bytes = 0;
    return filled > 0 ? build_log_note(output->attempt_id,
                                       "The log is full, and leaves out further output", err)
                      : filled;
}

int build_output_finish(struct build_output *output, struct error *err)
{
    if (output->line.length)
        end_line(output);
    return build_output_flush(output, err);
}

void build_output_done(struct build_output *output)
{
    buffer_done(&output->tail);
    buffer_done(&output->line);
    json_decref(output->pending);
}
