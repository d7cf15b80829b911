#include "cli/stack/log_reader.h"

#include <fcntl.h>
#include <string.h>

#include "cli/supervisor/state_directory.h"
#include "common/keeper_client.h"
#include "common/storage/store.h"
#include "common/template.h"
#include "lib/alloc.h"
#include "lib/os/file.h"
#include "lib/text.h"

#define MAX_LINE_LENGTH MIB(1)

void stack_log_open(struct stack_log *log)
{
    AUTO_FREE char *path = state_path(STATE_LOG);

    *log =
        (struct stack_log){.stream = stream_new(open(path, O_RDONLY | O_CREAT | O_CLOEXEC, 0600))};
    lseek(log->stream->fd, 0, SEEK_END);
}

void stack_log_done(struct stack_log *log)
{
    release_stream(&log->stream);
}

/* Returns the next complete line, which the caller frees, or NULL if there is none yet. */
static char *next_line(struct stack_log *log)
{
    struct error end_of_log;
    size_t length;

    if (stream_require_delimiter(log->stream, "\n", MAX_LINE_LENGTH, &length, &end_of_log) < 0)
        return NULL;

    char *line = xstrndup(log->stream->input.data, length - 1);
    buffer_consume(&log->stream->input, length);
    return line;
}

static bool reports_failure(const char *line)
{
    return strstr(line, " fatal: ") || strstr(line, " error: ") ||
           strstr(line, "cannot make a warm VM of " TEMPLATE_PREFIX);
}

int stack_log_check(struct stack_log *log, struct error *err)
{
    for (;;) {
        AUTO_FREE char *line = next_line(log);

        if (!line)
            return 0;
        if (strstr(line, NODE_READY_MESSAGE))
            log->node_is_ready = true;
        /* A service that refuses its settings prints "berth-SERVICE: MESSAGE", with no time. */
        if (text_after(line, "berth-"))
            return fail(err, EINVAL, "%s", line);

        /* Berth's own lines are "TIME berth-SERVICE LEVEL: MESSAGE". Others are skipped. */
        const char *entry = text_after(strstr(line, " berth"), " ");
        if (!entry)
            continue;
        if (strstr(line, " warning: "))
            FORMAT(log->last_warning, "%s", entry);
        /* The supervisor logs as "berth", which main() puts before every error anyway. */
        if (reports_failure(line))
            return fail(err, EIO, "%s", text_after(entry, "berth fatal: ") ?: entry);
    }
}

void stack_log_print(struct stack_log *log)
{
    for (char *line; (line = next_line(log)); free(line))
        fprintf(stderr, "%s\n", line);
}
