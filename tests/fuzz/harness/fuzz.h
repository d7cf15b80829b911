/*
 * Each tests/fuzz/NAME.c is a libFuzzer target that defines the first two functions, and asserts
 * what must hold of any input. It may also define a function of the product's, to stand in for it.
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

/* Calls `seed` for each input to start from. Those that once found a fault stay among them. */
void fuzz_set_up(void);
void fuzz(struct bytes input);

void seed(struct bytes input);
/* The msgpack of a record that has every field set. */
void example_encode(struct buffer *out, const struct record_type *type);

bool same_bytes(struct bytes left, struct bytes right);
bool holds(struct bytes bytes, const char *text);
/* For the caller to free. It ends at the first NUL. */
char *text_of(struct bytes bytes);
/* Takes what comes before `mark`, and that too, off the front; or all if there is none. */
struct bytes take_until(struct bytes *rest, const char *mark);
/* Takes up to so many bytes off the front. */
struct bytes take(struct bytes *rest, size_t most);
/* A small size to split the input by, which differs between inputs. */
size_t piece_size(struct bytes input);
/* The slow and plain way: a star for each byte that belongs to an occurrence of a secret. */
void redact_naively(struct bytes text, const char *const *secrets, struct buffer *out);

/* Gives `input` in pieces and then ends. What is written goes to `written`, unless that is NULL. */
struct stream *stream_of(struct bytes input, size_t piece, struct buffer *written);
/* Writes down all that a parser makes of the stream. */
typedef void transcriber(struct stream *stream, struct buffer *transcript);
void assert_splitting_changes_nothing(struct bytes input, transcriber *transcribe);

void run_in_fiber(void (*run)(void *), void *argument);
