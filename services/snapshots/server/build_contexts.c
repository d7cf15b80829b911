#include "services/snapshots/server/build_contexts.h"

#include <sys/param.h>

#include "common/security/build_token.h"
#include "lib/async/worker.h"
#include "lib/text.h"
#include "services/snapshots/objects/objects.h"

#define CONTEXTS "contexts/"
#define PART_SIZE ((size_t)MIB(4))
#define FRAME_SIZE ((size_t)KIB(256))
#define API_TIMEOUT MINUTES(10)
#define KEPT_FOR_US (MINUTES(60) * 1000 * CONTEXT_LIFETIME_HOURS * 2)

struct part {
    const char *upload_id;
    int64_t number;
    struct buffer bytes;
};

static void part_done(struct part *part)
{
    buffer_done(&part->bytes);
}

#define KEY_OF(part) \
    text_format((char[128]){0}, 128, CONTEXTS "%s-%ld", (part)->upload_id, (part)->number)

static int put_part(void *argument, struct error *err)
{
    struct part *part = argument;

    TRY(object_put(KEY_OF(part), buffer_bytes(&part->bytes), err));
    buffer_consume(&part->bytes, part->bytes.length);
    part->number++;
    return 0;
}

static int get_part(void *argument, struct error *err)
{
    struct part *part = argument;

    return object_get(KEY_OF(part), PART_SIZE + MAX_FRAME_SIZE, &part->bytes, err);
}

static int take_in(struct stream *api, struct part *part, struct error *err)
{
    AUTO_RECORD const void *frame = NULL;

    for (;;) {
        api->deadline = deadline_in(API_TIMEOUT);
        TRY(frame_receive(api, &frame, err));
        if (RECORD_AS(done, frame))
            break;
        TRY(frame_check(frame, TYPE(chunk), err));

        const struct chunk *chunk = frame;
        buffer_append(&part->bytes, chunk->data.data, chunk->data.length);
        if (part->bytes.length >= PART_SIZE)
            TRY(worker_run(put_part, part, err));
    }
    if (part->bytes.length > 0)
        TRY(worker_run(put_part, part, err));
    return frame_send(api, MESSAGE(done, part->number), err);
}

static int give_out(struct stream *api, struct part *part, int64_t parts, struct error *err)
{
    for (; part->number < parts; part->number++) {
        TRY(worker_run(get_part, part, err));
        while (part->bytes.length > 0) {
            size_t length = MIN(part->bytes.length, FRAME_SIZE);

            api->deadline = deadline_in(API_TIMEOUT);
            TRY(frame_send(api, MESSAGE(chunk, {part->bytes.data, length}), err));
            buffer_consume(&part->bytes, length);
        }
    }
    return frame_send(api, MESSAGE(done), err);
}

int contexts_serve(struct stream *api, const struct context_ticket *ticket, struct error *err)
{
    AUTO(part_done) struct part part = {ticket->upload_id};

    TRY(frame_send(api, MESSAGE(done), err));
    return ticket->parts ? give_out(api, &part, ticket->parts, err) : take_in(api, &part, err);
}

int contexts_collect(void *unused UNUSED, struct error *err)
{
    AUTO_OWNING_LIST struct list parts = {0};

    TRY(objects_list(CONTEXTS, &parts, err));
    for (size_t i = 0; i < parts.count; i++) {
        const struct object *part = parts.items[i];

        if (part->written_us < wall_us() - KEPT_FOR_US)
            TRY(object_delete(part->key, err));
    }
    return 0;
}
