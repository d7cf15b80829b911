/*
 * The numbered output of each process. All processes share one budget, and the oldest output goes
 * first, but never any that an attached reader has yet to get: a slow reader slows the writer.
 */
#pragma once

#include <sys/queue.h>

#include "lib/async/fiber.h"
#include "schemas/codec/record.h"

#define AUTO_READER AUTO(reader_detach)

struct piece;

struct output {
    TAILQ_HEAD(piece_list, piece) pieces;
    LIST_HEAD(, reader) readers;
    int64_t last_seq;
    struct condition changed; /* more has come, or a reader has moved */
};

struct reader {
    LIST_ENTRY(reader) link;
    struct output *output;
    struct piece *next; /* NULL when it has all there is */
    int64_t unread_bytes;
};

void output_init(struct output *output);
/* No reader may be attached. */
void output_done(struct output *output);
void output_append(struct output *output, int64_t stream, struct bytes data);
/* Whether a reader is so far behind that nothing should be appended for now. */
bool output_is_congested(const struct output *output);

/* Returns the last `seq` that the reader will not get, which is past `after` if some is lost. */
int64_t reader_attach(struct reader *reader, struct output *output, int64_t after);
/* Appends the frames of the next pieces to `frames`, up to about `limit` bytes. */
void reader_take(struct reader *reader, struct buffer *frames, size_t limit);
void reader_detach(struct reader *reader);
