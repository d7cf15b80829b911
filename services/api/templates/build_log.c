#include "services/api/templates/build_log.h"

#include <string.h>

#include "db/build_logs.h"
#include "lib/alloc.h"

#define MAX_OUTPUT_MIB 2
#define MAX_LINE_LENGTH 4096
/* Each line counts for this many bytes besides its text, so that empty lines are limited too. */
#define LINE_COST 64
#define TAIL_SIZE 600
#define TAB_WIDTH 8

int build_log_note(const char *attempt_id, const char *message, struct error *err)
{
    json_auto_t *lines = json_pack("[o]", json_text(message));
    struct new_log_lines note = {attempt_id, lines, .max_size = MIB(MAX_OUTPUT_MIB)};
    bool filled;

    return db_build_log_append(&note, &filled, err);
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

void build_output_add(struct build_output *output, struct bytes printed)
{
    const char *bytes = printed.data;

    for (const char *byte = bytes; byte < bytes + printed.length; byte++) {
        if (output->after_carriage_return && *byte != '\n' && *byte != '\r')
            buffer_consume(&output->line, output->line.length);
        output->after_carriage_return = *byte == '\r';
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
    struct new_log_lines batch = {
        .attempt_id = output->attempt_id,
        .lines = lines,
        .is_output = true,
        .size = (int64_t)output->pending_bytes,
        .max_size = MIB(MAX_OUTPUT_MIB),
    };
    bool filled = false;

    output->pending_bytes = 0;
    if (lines)
        TRY(db_build_log_append(&batch, &filled, err));
    if (!filled)
        return 0;
    return build_log_note(output->attempt_id, "The log is full, and leaves out further output",
                          err);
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
