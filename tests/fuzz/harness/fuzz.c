#include "tests/fuzz/harness/fuzz.h"

#include <signal.h>
#include <sys/eventfd.h>
#include <sys/param.h>

#include "lib/async/fiber.h"
#include "lib/digest.h"
#include "lib/log.h"
#include "lib/os/file.h"

struct script {
    struct bytes rest;
    size_t piece;
    struct buffer *written;
};

int LLVMFuzzerInitialize(const int *argc, char ***argv);
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static const char *corpus;

/* Seeds go into the first directory among the arguments. */
int LLVMFuzzerInitialize(const int *argc, char ***argv)
{
    for (int i = 1; i < *argc && !corpus; i++) {
        AUTO_CLOSEDIR DIR *directory = opendir((*argv)[i]);

        corpus = directory ? (*argv)[i] : NULL;
    }
    signal(SIGPIPE, SIG_IGN);
    fuzz_set_up();
    return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    fuzz((struct bytes){data, size});
    return 0;
}

void seed(struct bytes input)
{
    AUTO_FREE char *path =
        corpus ? xasprintf("%s/%s", corpus, digest_of(input.data, input.length).text) : NULL;
    struct error err;

    if (path && file_replace(path, input, 0644, &err) < 0)
        die("%s", err.message);
}

bool same_bytes(struct bytes left, struct bytes right)
{
    return left.length == right.length &&
           (left.length == 0 || memcmp(left.data, right.data, left.length) == 0);
}

bool contains(struct bytes bytes, const char *text)
{
    return bytes.length > 0 && memmem(bytes.data, bytes.length, text, strlen(text));
}

char *text_of(struct bytes bytes)
{
    return xstrndup(bytes.data ?: "", bytes.length);
}

struct bytes take(struct bytes *rest, size_t max_length)
{
    struct bytes front = {rest->data ?: "", MIN(max_length, rest->length)};

    *rest = (struct bytes){(const char *)front.data + front.length, rest->length - front.length};
    return front;
}

struct bytes take_until(struct bytes *rest, const char *mark)
{
    const char *start = rest->data ?: "", *found = memmem(start, rest->length, mark, strlen(mark));
    struct bytes front = take(rest, found ? (size_t)(found - start) : WHOLE);

    take(rest, strlen(mark));
    return front;
}

size_t piece_size(struct bytes input)
{
    static const size_t sizes[] = {1, 1, 2, 3, 7, 29};

    return sizes[input.length % COUNT(sizes)];
}

void redact_naively(struct bytes text, const char *const *secrets, struct buffer *out)
{
    size_t start = out->length;

    buffer_append(out, text.data, text.length);
    for (; *secrets; secrets++)
        for (size_t at = 0, size = strlen(*secrets); at + size <= text.length; at++)
            if (memcmp((const char *)text.data + at, *secrets, size) == 0)
                memset(out->data + start + at, '*', size);
}

static int script_fill(struct stream *stream, bool *ended, struct error *err)
{
    struct script *script = stream->session;

    if (fiber_self() && fiber_sleep(0) < 0)
        return fail(err, ECANCELED, "read");

    struct bytes piece = take(&script->rest, script->piece);
    buffer_append(&stream->input, piece.data, piece.length);
    *ended = piece.length == 0;
    return 0;
}

static int script_write(struct stream *stream, const void *data, size_t length,
                        struct error *err UNUSED)
{
    const struct script *script = stream->session;

    if (script->written)
        buffer_append(script->written, data, length);
    return 0;
}

static void script_finish(struct stream *stream UNUSED)
{
}

struct stream *stream_of(struct bytes input, size_t piece, struct buffer *written)
{
    static const struct transport scripted = {script_fill, script_write, script_finish, free};
    /* Code that polls the descriptor directly always finds it readable. */
    struct stream *stream = stream_new(eventfd(1, EFD_CLOEXEC));
    struct script *script = NEW(struct script);

    *script = (struct script){input, piece, written};
    stream->transport = &scripted;
    stream->session = script;
    return stream;
}

void assert_splitting_changes_nothing(struct bytes input, transcriber *transcribe)
{
    AUTO_STREAM struct stream *whole = stream_of(input, WHOLE, NULL);
    AUTO_STREAM struct stream *split = stream_of(input, piece_size(input), NULL);
    AUTO_BUFFER struct buffer of_whole = {0};
    AUTO_BUFFER struct buffer of_split = {0};

    transcribe(whole, &of_whole);
    transcribe(split, &of_split);
    if (same_bytes(buffer_bytes(&of_whole), buffer_bytes(&of_split)))
        return;
    log_error("whole: %s", text_printable(of_whole.data ?: ""));
    log_error("split: %s", text_printable(of_split.data ?: ""));
    abort();
}

static void stop_after(void *fiber)
{
    fiber_join(fiber);
    loop_stop();
}

void run_in_fiber(void (*run)(void *), void *argument)
{
    fiber_spawn(stop_after, fiber_start(run, argument));
    loop_run();
}
