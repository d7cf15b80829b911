#include "cli/repo/guest.h"

#include <string.h>

#include "cli/client/client.h"
#include "cli/sandboxes/frames.h"
#include "lib/alloc.h"
#include "lib/embedded.h"
#include "schemas/codec/record.h"
#include "schemas/guest.h"

#define MAX_MESSAGE_LENGTH 800
#define MAX_KEPT_MESSAGES KIB(64)
#define MAX_LINE_LENGTH 256
#define MAX_STATE_SIZE KIB(8)
#define MAX_DEFAULTS_SIZE KIB(512)
/* The exit status of `die` in common.sh, whose messages say where they come from. */
#define REFUSAL_STATUS 100

extern const struct embedded_file repository_scripts[];

struct script_run {
    struct guest_output *output;
    struct buffer messages; /* the end of its standard error */
    bool exited;
    int exit_status;
};

struct download {
    struct guest_output *output;
    struct error err;
};

static bool is_complete(const struct buffer *line)
{
    return line->length == MAX_LINE_LENGTH ||
           (line->length > 0 && line->data[line->length - 1] == '\n');
}

static int output_append(struct guest_output *output, struct bytes data, struct error *err)
{
    output->length += (int64_t)data.length;
    if (output->length > output->maximum)
        return fail(err, EFBIG, "the sandbox sent more than the maximum of %ld bytes",
                    output->maximum);
    if (!output->file) {
        buffer_append(output->buffer, data.data, data.length);
        return 0;
    }

    const char *next = data.data, *end = next + data.length;
    for (struct buffer *line = output->buffer; line && next < end && !is_complete(line); next++)
        buffer_append(line, next, 1);
    if (next < end && fwrite(next, end - next, 1, output->file) != 1)
        return fail_errno(err, "save what the sandbox sent");
    return 0;
}

static int on_frame(void *context, const char *id UNUSED, const json_t *frame, struct error *err)
{
    struct script_run *run = context;
    AUTO_BUFFER struct buffer data = {0};

    TRY(frame_append_output(frame, &data, err));
    switch (frame_type_of(frame)) {
    case FRAME_STDOUT:
        return output_append(run->output, buffer_bytes(&data), err);
    case FRAME_STDERR:
        if (run->output->messages && run->output->messages->length < MAX_KEPT_MESSAGES)
            buffer_append(run->output->messages, data.data, data.length);
        buffer_append(&run->messages, data.data, data.length);
        if (run->messages.length > MAX_MESSAGE_LENGTH)
            buffer_consume(&run->messages, run->messages.length - MAX_MESSAGE_LENGTH);
        return 0;
    case FRAME_GAP:
        return fail(err, EIO, "the sandbox was rolled back or restarted during the transfer");
    case FRAME_ERROR:
        return fail(err, EIO, "%s", json_get_text(frame, "message") ?: "");
    case FRAME_EXITED:
        run->exited = true;
        run->exit_status = frame_exit_status(frame);
        return 0;
    default:
        return 0;
    }
}

static const char *script_text(const char *name)
{
    for (const struct embedded_file *file = repository_scripts; file->name; file++)
        if (text_equal(file->name, name))
            return file->data;
    abort();
}

static int fail_from_script(struct script_run *run, struct error *err)
{
    struct buffer *messages = &run->messages;

    if (messages->length == 0)
        return fail(err, EIO, "the transfer ended with status %d in the sandbox", run->exit_status);
    if (messages->data[messages->length - 1] == '\n')
        messages->data[messages->length - 1] = '\0';
    if (strstr(messages->data, strerror(ENOSPC)))
        return fail(err, ENOSPC, "the sandbox's disk is full:\n%s", messages->data);
    return fail(err, EIO, "%s%s",
                run->exit_status == REFUSAL_STATUS ? "" : "in the sandbox: ", messages->data);
}

int guest_run_script(const char *sandbox_id, const char *name, const char *const *arguments,
                     bool interruptible, struct guest_output *output, struct error *err)
{
    AUTO_FREE char *script = xasprintf("%s%s", script_text("common.sh"), script_text(name));
    struct script_run run = {output};
    json_t *command = json_array();

    for (const char *const *word = TEXTS("/bin/sh", "-c", script, name); *word; word++)
        json_array_append_new(command, json_text_base64(*word));
    for (; *arguments; arguments++)
        json_array_append_new(command, json_text_base64(*arguments));

    int result = client_call(
        (struct api_request){"POST", API_PATH("/sandboxes/%s/commands", sandbox_id),
                             json_pack("{s:o,s:s}", "command_base64", command, "cwd", "~"),
                             .header = "Accept: text/event-stream", .on_event = on_frame,
                             .context = &run, .interruptible = true,
                             .interrupted = interruptible ? NULL : client_second_signal_flag()},
        err);
    if (result == 0 && !run.exited)
        result = fail(err, ENOTCONN, "the connection to the sandbox ended during the transfer");
    if (result == 0 && run.exit_status != 0)
        result = fail_from_script(&run, err);
    buffer_done(&run.messages);
    return result;
}

static ssize_t on_download(void *cookie, const char *data, size_t length)
{
    struct download *download = cookie;

    if (output_append(download->output, (struct bytes){data, length}, &download->err) < 0)
        return 0;
    return (ssize_t)length;
}

int guest_download(const char *sandbox_id, const char *path, struct guest_output *output,
                   struct error *err)
{
    struct download download = {output};
    AUTO_FREE char *escaped = client_escape(path);
    AUTO_FCLOSE FILE *stream = check_allocation(
        fopencookie(&download, "w", (cookie_io_functions_t){.write = on_download}));

    setbuf(stream, NULL);

    int result = client_call(
        (struct api_request){"GET", API_PATH("/sandboxes/%s/files?path=%s", sandbox_id, escaped),
                             .download = stream, .interruptible = true},
        err);
    return download.err.code ? fail(err, download.err.code, "%s", download.err.message) : result;
}

int guest_read_sent(const char *sandbox_id, const char *path, struct work_state *sent,
                    struct error *err)
{
    AUTO_FREE char *file = xasprintf(GUEST_STATE_DIRECTORY "/sent/%s.state", path);
    AUTO_BUFFER struct buffer content = {0};
    struct guest_output output = {.buffer = &content, .maximum = MAX_STATE_SIZE};

    if (guest_download(sandbox_id, file, &output, err) < 0 && err->code != ENOENT)
        return failed(err);

    char *rest = content.data;
    sent->head = oid_parse(strsep(&rest, " "));
    sent->index = oid_parse(strsep(&rest, " "));
    sent->tree = oid_parse(strsep(&rest, " "));
    return 0;
}

int guest_set_directory(const char *sandbox_id, struct buffer *printed, struct error *err)
{
    AUTO_FREE char *directory = git_next_item(printed, '\n');
    AUTO_BUFFER struct buffer old_file = {0}, new_file = {0};
    struct guest_output output = {.buffer = &old_file, .maximum = MAX_DEFAULTS_SIZE};
    AUTO_RECORD const struct defaults *old = NULL;

    if (guest_download(sandbox_id, DEFAULTS_FILE, &output, err) < 0 && err->code != ENOENT)
        return failed(err);
    if (old_file.length &&
        record_decode(TYPE(defaults), buffer_bytes(&old_file), NULL, &old, err) < 0)
        return fail_context(err, DEFAULTS_FILE);

    struct defaults defaults = old ? *old : (struct defaults){.version = DEFAULTS_VERSION};
    defaults.workdir = directory;
    record_encode(&new_file, MESSAGE_OF(defaults, &defaults));
    return client_call(
        (struct api_request){"PUT",
                             API_PATH("/sandboxes/%s/files?user=0&path=" DEFAULTS_FILE, sandbox_id),
                             .upload = buffer_bytes(&new_file), .interruptible = true,
                             .interrupted = client_second_signal_flag()},
        err);
}
