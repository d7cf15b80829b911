#include "tests/unit/unit.h"

#include <string.h>

#include "lib/list.h"
#include "schemas/codec/frame.h"
#include "schemas/codec/json_view.h"
#include "schemas/events.h"

#define BYTES(literal) ((struct bytes){literal, sizeof(literal) - 1})

static int decode(const struct record_type *type, struct bytes encoded, struct error *err)
{
    AUTO_RECORD void *record = NULL;

    return record_decode(type, encoded, NULL, &record, err);
}

TEST(every_kind_of_field_survives_a_round_trip)
{
    struct process_exited end = {.exit_code = INT64_MIN, .timed_out = true};
    AUTO_RECORD const struct process_info *info =
        record_copy(MESSAGE(process_info, "id", 0, TEXTS("", "\xff"), "/", "u", .end = &end));
    AUTO_RECORD const struct chunk *chunk = record_copy(MESSAGE(chunk, BYTES("a\0b")));

    assert_int_equal(array_length(info->argv), 2);
    assert_string_equal(info->argv[1], "\xff");
    assert_null(info->tag);
    assert_true(info->end->exit_code == INT64_MIN && info->end->timed_out);
    assert_memory_equal(chunk->data.data, "a\0b", 3);
    assert_non_null(RECORD_AS(chunk, chunk));
    assert_null(RECORD_AS(done, chunk));
}

TEST(an_unknown_field_is_skipped_and_a_wrong_one_named)
{
    struct error err;

    assert_int_equal(decode(TYPE(done), BYTES("\x81\xa1x\x92\x01\xc0"), &err), 0);
    assert_int_equal(decode(TYPE(greeting), BYTES("\x80"), &err), -EBADMSG);
    assert_string_equal(err.message, "greeting.protocol: missing");
    assert_int_equal(decode(TYPE(greeting), BYTES("\x81\xa8protocol\xa1x"), &err), -EBADMSG);
    assert_string_equal(err.message, "greeting.protocol: not an integer");
    assert_int_equal(decode(TYPE(keeper_wait), BYTES("\x81\xa5vm_id\xa4../x"), &err), -EBADMSG);
    assert_int_equal(decode(TYPE(place), BYTES("\x81\xa4path\xa2/\0"), &err), -EBADMSG);
}

TEST(wrong_counts_and_trailing_bytes_are_refused)
{
    char deep[4096];
    struct error err;

    memset(deep, 0x91, sizeof(deep));
    deep[sizeof(deep) - 1] = 0;
    assert_int_equal(decode(TYPE(done), BYTES("\xdd\x00\xff\xff\xff"), &err), -EBADMSG);
    assert_int_equal(decode(TYPE(done), BYTES("\xdb\xff\xff\xff\xff"), &err), -EBADMSG);
    assert_int_equal(decode(TYPE(done), BYTES("\x80\x80"), &err), -EBADMSG);
    assert_int_equal(decode(TYPE(done), BYTES(""), &err), -EBADMSG);
    assert_int_equal(decode(TYPE(done), (struct bytes){deep, sizeof(deep)}, &err), -EBADMSG);
}

TEST(truncated_and_corrupt_frames_are_decoded_safely)
{
    AUTO_BUFFER struct buffer frame = {0};
    AUTO_RECORD void *record = NULL;
    struct error err;

    frame_encode(&frame, MESSAGE(process_start, "id", TEXTS("a", "b"), .input = BYTES("in"),
                                 .timeout_ms = 70000));
    for (size_t at = 0; at < frame.length; at++) {
        assert_true(frame_decode((struct bytes){frame.data, at}, &record, &err) < 0);
        for (int i = 0; i < 256; i++) {
            frame.data[at] = (char)(frame.data[at] + 1);
            assert_true(frame_decode(buffer_bytes(&frame), &record, &err) <= 0);
        }
    }
    assert_int_equal(frame_decode(buffer_bytes(&frame), &record, &err), 0);
}

TEST(a_view_leaves_private_fields_out)
{
    json_auto_t *view =
        record_view(MESSAGE(process_start, "id", TEXTS("env"), TEXTS("KEY=secret")));

    assert_non_null(json_object_get(view, "argv"));
    assert_null(json_object_get(view, "env"));
}

TEST(an_event_keeps_its_subject_and_trace_context)
{
    AUTO_FREE char *subject = event_subject(VM_RELEASED, "node1", "vm-1");
    AUTO_BUFFER struct buffer payload = {0};
    AUTO_EVENT struct bus_event *event = NULL;
    struct error err;

    event_encode(&payload, VM_RELEASED, (struct trace_context){"op_1", "evt_0", "org_1"},
                 MESSAGE(vm_release, "vm-1"));
    assert_string_equal(subject, "berth.node1.vm.vm-1.released");
    assert_int_equal(
        event_decode("berth.node1.vm.vm-1.invented", buffer_bytes(&payload), &event, &err),
        -ENOSYS);
    assert_int_equal(event_decode("berth.node1", buffer_bytes(&payload), &event, &err), -EBADMSG);
    assert_int_equal(event_decode(subject, buffer_bytes(&payload), &event, &err), 0);
    assert_string_equal(event->scope.text, "node1");
    assert_string_equal(event_trace_context(event).trace_id, "op_1");
    assert_string_equal(event_trace_context(event).cause_id, event->envelope->id);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_kind_of_field_survives_a_round_trip),
        cmocka_unit_test(an_unknown_field_is_skipped_and_a_wrong_one_named),
        cmocka_unit_test(wrong_counts_and_trailing_bytes_are_refused),
        cmocka_unit_test(truncated_and_corrupt_frames_are_decoded_safely),
        cmocka_unit_test(a_view_leaves_private_fields_out),
        cmocka_unit_test(an_event_keeps_its_subject_and_trace_context),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
