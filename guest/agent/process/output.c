#include "guest/agent/process/output.h"

#include <string.h>
#include <sys/sysinfo.h>

#include "lib/alloc.h"
#include "schemas/codec/frame.h"

#define MAX_UNREAD KIB(256)

struct output_chunk {
    TAILQ_ENTRY(output_chunk) in_output, by_age;
    struct output *output;
    int64_t seq, stream;
    size_t length;
    char data[];
};

static TAILQ_HEAD(, output_chunk) all_chunks = TAILQ_HEAD_INITIALIZER(all_chunks);
static int64_t retained_bytes;

static int64_t cost_of(const struct output_chunk *chunk)
{
    return (int64_t)(sizeof(*chunk) + chunk->length);
}

/* Retained output may use an eighth of the guest's memory. */
static int64_t budget(void)
{
    static int64_t bytes;
    struct sysinfo system;

    if (!bytes && sysinfo(&system) == 0)
        bytes = (int64_t)(system.totalram * system.mem_unit / 8);
    return bytes;
}

static void chunk_free(struct output_chunk *chunk)
{
    TAILQ_REMOVE(&chunk->output->chunks, chunk, in_output);
    TAILQ_REMOVE(&all_chunks, chunk, by_age);
    retained_bytes -= cost_of(chunk);
    free(chunk);
}

static bool is_unread(const struct output_chunk *chunk)
{
    const struct reader *reader;

    LIST_FOREACH (reader, &chunk->output->readers, link)
        if (reader->next && reader->next->seq <= chunk->seq)
            return true;
    return false;
}

static void trim_to_budget(void)
{
    struct output_chunk *chunk = TAILQ_FIRST(&all_chunks);

    while (chunk && retained_bytes > budget()) {
        struct output_chunk *newer = TAILQ_NEXT(chunk, by_age);

        if (!is_unread(chunk))
            chunk_free(chunk);
        chunk = newer;
    }
}

void output_init(struct output *output)
{
    TAILQ_INIT(&output->chunks);
}

void output_done(struct output *output)
{
    for (struct output_chunk *chunk = TAILQ_FIRST(&output->chunks), *next; chunk; chunk = next) {
        next = TAILQ_NEXT(chunk, in_output);
        chunk_free(chunk);
    }
}

void output_append(struct output *output, int64_t stream, struct bytes data)
{
    struct output_chunk *chunk = xmalloc(sizeof(*chunk) + data.length);
    struct reader *reader;

    *chunk = (struct output_chunk){
        .output = output, .seq = ++output->last_seq, .stream = stream, .length = data.length};
    memcpy(chunk->data, data.data, data.length);
    TAILQ_INSERT_TAIL(&output->chunks, chunk, in_output);
    TAILQ_INSERT_TAIL(&all_chunks, chunk, by_age);
    retained_bytes += cost_of(chunk);
    LIST_FOREACH (reader, &output->readers, link) {
        reader->next = reader->next ?: chunk;
        reader->unread_bytes += cost_of(chunk);
    }
    trim_to_budget();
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
    struct output_chunk *chunk;

    *reader = (struct reader){.output = output};
    TAILQ_FOREACH_REVERSE (chunk, &output->chunks, chunk_list, in_output) {
        if (chunk->seq <= after)
            break;
        reader->next = chunk;
        reader->unread_bytes += cost_of(chunk);
    }
    LIST_INSERT_HEAD(&output->readers, reader, link);
    return reader->next ? reader->next->seq - 1 : output->last_seq;
}

void reader_read(struct reader *reader, struct buffer *frames, size_t limit)
{
    for (const struct output_chunk *chunk; (chunk = reader->next) && frames->length < limit;) {
        frame_append(frames, MESSAGE(process_output, .seq = chunk->seq, .stream = chunk->stream,
                                     .data = {chunk->data, chunk->length}));
        reader->next = TAILQ_NEXT(chunk, in_output);
        reader->unread_bytes -= cost_of(chunk);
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
