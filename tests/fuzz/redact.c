/*
 * Two secrets, each on a line, and a response that must be masked alike however it is split.
 * Covers gateway/secrets/redact.c
 */
#include "gateway/secrets/redact.h"
#include "common/network/policy.h"
#include "tests/fuzz/harness/fuzz.h"

void fuzz_set_up(void)
{
    SEED("sesame\nsame\nsesame, sesesame: sesam");
    SEED("abab\n**\naababab***");
}

void fuzz(struct bytes input)
{
    AUTO(redactor_done) struct redactor redactor = {0};
    AUTO_BUFFER struct buffer expected = {0};
    AUTO_BUFFER struct buffer whole = {0};
    AUTO_BUFFER struct buffer parts = {0};
    size_t piece = piece_size(input);

    for (int i = 0; i < 2; i++) {
        AUTO_FREE char *secret = text_of(take_until(&input, "\n"));

        if (*secret && is_header_text(secret))
            redactor_add(&redactor, secret);
    }
    redact_naively(input, list_array(&redactor.secrets), &expected);
    buffer_append(&whole, input.data, input.length);
    redact_whole(&redactor, &whole);
    assert(same_bytes(buffer_bytes(&whole), buffer_bytes(&expected)));

    while (input.length > 0) {
        struct bytes next = take(&input, piece);
        AUTO_BUFFER struct buffer part = {0};

        buffer_append(&part, next.data, next.length);
        redact_part(&redactor, &part, input.length == 0);
        buffer_append(&parts, part.data, part.length);
    }
    assert(same_bytes(buffer_bytes(&parts), buffer_bytes(&expected)));
}
