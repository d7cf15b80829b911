#include "cli/files/unpacker.h"

#include <string.h>

#include "cli/sandboxes/frames.h"
#include "lib/embedded.h"
#include "lib/list.h"
#include "schemas/guest.h"

#define MAX_MESSAGES_SIZE KIB(64)
#define EXIT_PARTLY_COPIED 3

extern const struct embedded_file unpack_script[];

/* Ends the stream with -ECANCELED once the script runs. */
static int await_start(void *context, const char *id UNUSED, const json_t *frame, struct error *err)
{
    struct unpacker *unpacker = context;
    const json_t *command = json_object_get(frame, "command");

    switch (frame_type_of(frame)) {
    case FRAME_COMMAND:
        unpacker->session_id = id_copy(json_get_text(command, "session_id"));
        FORMAT(unpacker->token, "%s",
               json_get_text(json_object_get(command, "attach"), "token") ?: "");
        return 0;
    case FRAME_STARTED:
        return fail(err, ECANCELED, "no more frames are needed");
    case FRAME_ERROR:
        return fail(err, EIO, "%s", json_get_text(frame, "message") ?: "");
    default:
        return 0;
    }
}

static int start_with(struct unpacker *unpacker, const char *const *shell, const char *to,
                      struct error *err)
{
    const struct remote *remote = unpacker->remote;
    struct id stage = id_new(STAGE_PREFIX);
    const char *directory = *to == '/' ? NULL : "~";
    const char *path = text_equal(to, "~") ? "." : text_after(to, "~/") ?: to;
    json_t *command = json_array();

    for (; *shell; shell++)
        json_array_append_new(command, json_text_base64(*shell));
    for (const char *const *word = TEXTS("-c", unpack_script->data, "unpack", path, stage.text);
         *word; word++)
        json_array_append_new(command, json_text_base64(*word));

    json_t *request = json_pack("{s:o,s:o,s:s*,s:{s:s},s:b}", "command_base64", command, "user",
                                json_text(remote->user), "cwd", directory, "env", "PATH",
                                DEFAULT_PATH, "keep_stdin_open", true);
    int result = client_call(
        (struct api_request){"POST", API_PATH("/sandboxes/%s/commands", remote->id.text), request,
                             .header = "Accept: text/event-stream", .on_event = await_start,
                             .context = unpacker},
        err);
    if (result == -ECANCELED)
        return 0;
    return result < 0 ? result : fail(err, EIO, "the server did not start the copy");
}

/* Berth's BusyBox works in any image. A VM that the last release booted has only its own tools. */
int unpacker_start(struct unpacker *unpacker, const char *to, struct error *err)
{
    int result = start_with(unpacker, TEXTS(MODULES_DIRECTORY "/busybox", "sh"), to, err);

    return result == -ENOENT ? start_with(unpacker, TEXTS("/bin/sh"), to, err) : result;
}

static int send_input(struct unpacker *unpacker, struct bytes data, bool close, struct error *err)
{
    const char *path =
        API_PATH("/sandboxes/%s/processes/%s/stdin?close=%s", unpacker->remote->id.text,
                 unpacker->session_id.text, close ? "true" : "false");
    int result = client_call((struct api_request){"POST", path, .upload = data}, err);

    return result == -EEXIST || result == -ENOENT ? fail(err, EPIPE, "the copy was cut short")
                                                  : result;
}

int unpacker_write(struct unpacker *unpacker, struct bytes data, struct error *err)
{
    return send_input(unpacker, data, false, err);
}

static int await_exit(void *context, const char *id UNUSED, const json_t *frame, struct error *err)
{
    struct unpacker *unpacker = context;

    switch (frame_type_of(frame)) {
    case FRAME_STDERR:
        if (unpacker->messages.length < MAX_MESSAGES_SIZE)
            TRY(frame_append_output(frame, &unpacker->messages, err));
        return 0;
    case FRAME_EXITED:
        unpacker->exit_status = frame_exit_status(frame);
        return 0;
    case FRAME_ERROR:
        return fail(err, EIO, "%s", json_get_text(frame, "message") ?: "");
    default:
        return text_equal(json_get_text(frame, "reason"), "cursor_replay_unavailable")
                   ? fail(err, EIO, "the sandbox was rolled back or recovered during the copy")
                   : 0;
    }
}

int unpacker_finish(struct unpacker *unpacker, struct error *err)
{
    int result = send_input(unpacker, (struct bytes){0}, true, err);

    if (result != -EPIPE)
        TRY(result);
    unpacker->exit_status = -1;
    TRY(client_call(
        (struct api_request){"GET", API_PATH("/sessions/%s/events", unpacker->session_id.text),
                             .token = unpacker->token, .on_event = await_exit, .context = unpacker},
        err));
    if (unpacker->exit_status < 0)
        return fail(err, ENOTCONN, "the connection ended before the copy did");
    if (unpacker->exit_status == 0)
        return 0;
    if (unpacker->exit_status != EXIT_PARTLY_COPIED)
        return fail(err, EIO, "%snothing was copied", unpacker->messages.data ?: "");
    for (char *rest = unpacker->messages.data, *line; (line = strsep(&rest, "\n")) && *line;)
        copy_warn("%s", line);
    return fail(err, EIO, NOT_ALL_COPIED);
}

void unpacker_done(struct unpacker *unpacker)
{
    buffer_done(&unpacker->messages);
}
