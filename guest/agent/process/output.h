/*
 * Retains the output of processes as numbered chunks. All processes share one memory budget, and
 * the oldest chunks are dropped first. A chunk that an attached reader has not read yet is never
 * dropped, so a slow reader slows the process down.
 */
#pragma once

#include <sys/queue.h>

#include "lib/async/fiber.h"
#include "schemas/codec/record.h"

#define AUTO_READER AUTO(reader_detach)

struct output_chunk;

struct output {
    TAILQ_HEAD(chunk_list, output_chunk) chunks;
    LIST_HEAD(, reader) readers;
    int64_t last_seq;
    struct condition changed; /* signaled when output is appended or a reader advances */
};

struct reader {
    LIST_ENTRY(reader) link;
    struct output *output;
    struct output_chunk *next; /* NULL when it has read everything */
    int64_t unread_bytes;
};

void output_init(struct output *output);
/* No reader may be attached. */
void output_done(struct output *output);
void output_append(struct output *output, int64_t stream, struct bytes data);
/* Returns whether a reader is so far behind that the caller should wait before appending. */
bool output_is_congested(const struct output *output);

/*
 * Starts reading after the chunk numbered `after`. Returns the number of the last chunk that the
 * reader skips, which is greater than `after` if output has been dropped.
 */
int64_t reader_attach(struct reader *reader, struct output *output, int64_t after);
/* Appends a frame for each unread chunk, until `frames` is about `limit` bytes long. */
void reader_read(struct reader *reader, struct buffer *frames, size_t limit);
void reader_detach(struct reader *reader);
