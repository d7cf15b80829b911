/*
 * Each tests/fuzz/NAME.c is a libFuzzer target that defines the first two functions, and asserts
 * what must be true for any input. It may also replace a function of Berth's with a stub.
 */
#pragma once

#include <assert.h>
#include <string.h>

#include "lib/alloc.h"
#include "lib/list.h"
#include "lib/net/stream.h"
#include "lib/text.h"
#include "schemas/codec/record.h"

#define BYTES(literal) ((struct bytes){literal, sizeof(literal) - 1})
#define SEED(literal) seed(BYTES(literal))
#define WHOLE SIZE_MAX

/* Calls `seed` for each input to start from. Keep any input that has found a bug as a seed. */
void fuzz_set_up(void);
void fuzz(struct bytes input);

void seed(struct bytes input);
/* Encodes an example of the record, with every field set. */
void example_encode(struct buffer *out, const struct record_type *type);

bool same_bytes(struct bytes left, struct bytes right);
bool contains(struct bytes bytes, const char *text);
/* Returns the bytes as a string, up to the first NUL. The caller frees it. */
char *text_of(struct bytes bytes);
/* Returns the bytes before `mark`, or all of them, and removes them and `mark` from `rest`. */
struct bytes take_until(struct bytes *rest, const char *mark);
/* Removes up to `max_length` bytes from the front of `rest`, and returns them. */
struct bytes take(struct bytes *rest, size_t max_length);
/* Returns a small size to split the input by, which differs between inputs. */
size_t piece_size(struct bytes input);
/* A slow reference implementation, which replaces each byte of each secret with an asterisk. */
void redact_naively(struct bytes text, const char *const *secrets, struct buffer *out);

/* Returns a stream that reads `input` in pieces, and writes to `written` unless that is NULL. */
struct stream *stream_of(struct bytes input, size_t piece, struct buffer *written);
/* Parses the stream, and appends a description of everything that it parsed to `transcript`. */
typedef void transcriber(struct stream *stream, struct buffer *transcript);
void assert_splitting_changes_nothing(struct bytes input, transcriber *transcribe);

void run_in_fiber(void (*run)(void *), void *argument);
