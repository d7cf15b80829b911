#include "services/snapshots/server/build_contexts.h"

#include <sys/param.h>

#include "common/security/build_token.h"
#include "lib/async/worker.h"
#include "lib/text.h"
#include "services/snapshots/objects/objects.h"

#define CONTEXTS_PREFIX "contexts/"
#define PART_SIZE ((size_t)MIB(4))
#define FRAME_SIZE ((size_t)KIB(256))
#define API_TIMEOUT MINUTES(10)
#define RETENTION_US (MINUTES(60) * 1000 * CONTEXT_LIFETIME_HOURS * 2)

struct part {
    const char *upload_id;
    int64_t number;
    struct buffer bytes;
};

static void part_done(struct part *part)
{
    buffer_done(&part->bytes);
}

#define PART_KEY(part) \
    text_format((char[128]){0}, 128, CONTEXTS_PREFIX "%s-%ld", (part)->upload_id, (part)->number)

static int put_part(void *argument, struct error *err)
{
    struct part *part = argument;

    TRY(object_put(PART_KEY(part), buffer_bytes(&part->bytes), err));
    buffer_consume(&part->bytes, part->bytes.length);
    part->number++;
    return 0;
}

static int get_part(void *argument, struct error *err)
{
    struct part *part = argument;

    return object_get(PART_KEY(part), PART_SIZE + MAX_FRAME_SIZE, &part->bytes, err);
}

static int receive_context(struct stream *api, struct part *part, struct error *err)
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

static int send_context(struct stream *api, struct part *part, int64_t parts, struct error *err)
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

int build_context_serve(struct stream *api, const struct context_ticket *ticket, struct error *err)
{
    AUTO(part_done) struct part part = {ticket->upload_id};

    TRY(frame_send(api, MESSAGE(done), err));
    return ticket->parts ? send_context(api, &part, ticket->parts, err)
                         : receive_context(api, &part, err);
}

int build_contexts_delete_expired(void *unused UNUSED, struct error *err)
{
    return objects_delete_older(CONTEXTS_PREFIX, wall_us() - RETENTION_US, err);
}
