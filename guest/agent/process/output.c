#include "guest/agent/process/output.h"

#include <string.h>
#include <sys/sysinfo.h>

#include "lib/alloc.h"
#include "schemas/codec/frame.h"

#define MAX_UNREAD KIB(256)

struct piece {
    TAILQ_ENTRY(piece) in_output, by_age;
    struct output *output;
    int64_t seq, stream;
    size_t length;
    char data[];
};

static TAILQ_HEAD(, piece) all_pieces = TAILQ_HEAD_INITIALIZER(all_pieces);
static int64_t retained_bytes;

static int64_t cost_of(const struct piece *piece)
{
    return (int64_t)(sizeof(*piece) + piece->length);
}

static int64_t budget(void)
{
    static int64_t bytes;
    struct sysinfo system;

    if (!bytes && sysinfo(&system) == 0)
        bytes = (int64_t)(system.totalram * system.mem_unit / 8);
    return bytes;
}

static void piece_free(struct piece *piece)
{
    TAILQ_REMOVE(&piece->output->pieces, piece, in_output);
    TAILQ_REMOVE(&all_pieces, piece, by_age);
    retained_bytes -= cost_of(piece);
    free(piece);
}

static bool is_awaited(const struct piece *piece)
{
    const struct reader *reader;

    LIST_FOREACH (reader, &piece->output->readers, link)
        if (reader->next && reader->next->seq <= piece->seq)
            return true;
    return false;
}

static void keep_to_budget(void)
{
    struct piece *piece = TAILQ_FIRST(&all_pieces);

    while (piece && retained_bytes > budget()) {
        struct piece *newer = TAILQ_NEXT(piece, by_age);

        if (!is_awaited(piece))
            piece_free(piece);
        piece = newer;
    }
}

void output_init(struct output *output)
{
    TAILQ_INIT(&output->pieces);
}

void output_done(struct output *output)
{
    for (struct piece *piece = TAILQ_FIRST(&output->pieces), *next; piece; piece = next) {
        next = TAILQ_NEXT(piece, in_output);
        piece_free(piece);
    }
}

void output_append(struct output *output, int64_t stream, struct bytes data)
{
    struct piece *piece = xmalloc(sizeof(*piece) + data.length);
    struct reader *reader;

    *piece = (struct piece){
        .output = output, .seq = ++output->last_seq, .stream = stream, .length = data.length};
    memcpy(piece->data, data.data, data.length);
    TAILQ_INSERT_TAIL(&output->pieces, piece, in_output);
    TAILQ_INSERT_TAIL(&all_pieces, piece, by_age);
    retained_bytes += cost_of(piece);
    LIST_FOREACH (reader, &output->readers, link) {
        reader->next = reader->next ?: piece;
        reader->unread_bytes += cost_of(piece);
    }
    keep_to_budget();
    condition_broadcast(&output->changed);
}

bool output_is_congested(const struct output *output)
{
    const struct reader *reader;

    LIST_FOREACH (reader, &output->readers, link)
        if (reader->unread_bytes > MAX_UNREAD)
            return true;
    return false;
}

int64_t reader_attach(struct reader *reader, struct output *output, int64_t after)
{
    struct piece *piece;

    *reader = (struct reader){.output = output};
    TAILQ_FOREACH_REVERSE (piece, &output->pieces, piece_list, in_output) {
        if (piece->seq <= after)
            break;
        reader->next = piece;
        reader->unread_bytes += cost_of(piece);
    }
    LIST_INSERT_HEAD(&output->readers, reader, link);
    return reader->next ? reader->next->seq - 1 : output->last_seq;
}

void reader_take(struct reader *reader, struct buffer *frames, size_t limit)
{
    for (const struct piece *piece; (piece = reader->next) && frames->length < limit;) {
        frame_append(frames, MESSAGE(process_output, .seq = piece->seq, .stream = piece->stream,
                                     .data = {piece->data, piece->length}));
        reader->next = TAILQ_NEXT(piece, in_output);
        reader->unread_bytes -= cost_of(piece);
        condition_broadcast(&reader->output->changed);
    }
}

void reader_detach(struct reader *reader)
{
    if (!reader->output)
        return;
    LIST_REMOVE(reader, link);
    condition_broadcast(&reader->output->changed);
}
