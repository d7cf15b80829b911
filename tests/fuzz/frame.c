/*
 * A stream of frames, of any record: from an agent or a reader, a ticket, a manifest.
 * Covers schemas/codec/frame.c schemas/codec/decode.c schemas/codec/encode.c
 */
#include <endian.h>

#include "schemas/codec/frame.h"
#include "schemas/codec/json_view.h"
#include "services/api/e2b/filesystem.h"
#include "services/api/guest/guest_path.h"
#include "tests/fuzz/harness/fuzz.h"

static void seed_frame(const char *name, struct bytes body)
{
    AUTO_BUFFER struct buffer frame = {0};

    buffer_append(&frame, &(uint32_t){htobe32(strlen(name) + 1 + body.length)}, sizeof(uint32_t));
    buffer_append(&frame, name, strlen(name) + 1);
    buffer_append(&frame, body.data, body.length);
    seed(buffer_bytes(&frame));
}

static void seed_example(const struct record_type *type)
{
    AUTO_BUFFER struct buffer body = {0};

    example_encode(&body, type);
    seed_frame(type->name, buffer_bytes(&body));
}

void fuzz_set_up(void)
{
#define RECORD(name, ...) seed_example(TYPE(name));
#include "schemas/records/all.def"
#undef RECORD
    seed_frame("sealed_credential",
               BYTES("\203\252sandbox_id\241a\255credential_id\241a\246sealed\304\0"));
}

static void assert_is_json(json_t *view)
{
    AUTO_FREE char *text = json_serialize(view);

    assert(text);
    json_decref(view);
}

static void check(const void *record)
{
    struct message message = {record_type_of(record), record};
    AUTO_RECORD void *copy = record_copy(message);
    AUTO_BUFFER struct buffer once = {0};
    AUTO_BUFFER struct buffer twice = {0};
    struct error err;

    frame_encode(&once, message);
    frame_encode(&twice, (struct message){message.type, copy});
    assert(same_bytes(buffer_bytes(&once), buffer_bytes(&twice)));
    assert((frame_check(record, TYPE(done), &err) == 0) == (message.type == TYPE(done)));
    assert_is_json(record_view(message));
    if (message.type == TYPE(file_entry)) {
        assert_is_json(file_entry_view(record));
        assert_is_json(envd_entry_view(record));
    }
}

static void transcribe(struct stream *stream, struct buffer *transcript)
{
    AUTO_RECORD void *record = NULL;
    struct error err;

    while (frame_receive(stream, &record, &err) == 0) {
        check(record);
        frame_append(transcript, (struct message){record_type_of(record), record});
    }
    buffer_printf(transcript, "%s", err.message);
}

void fuzz(struct bytes input)
{
    assert_splitting_changes_nothing(input, transcribe);
}
