/* What the E2B surface adds to the native calls that it stands for. The two take turns. */
#include <string.h>

#include "cli/bench/measure.h"
#include "common/template.h"
#include "lib/async/fiber.h"

#define CALLS_PER_ROUND 10
/* Longer than a guest takes to tidy up after a command, which must not count against the next. */
#define PAUSE_MS 5

struct subject {
    struct id id;
    char token_header[192];
};

struct pair {
    struct samples native, e2b;
};

static void pair_done(struct pair *pair)
{
    samples_done(&pair->native);
    samples_done(&pair->e2b);
}

static void report(struct bench *bench, const char *measure, struct pair *pair)
{
    char name[64];

    bench_report(bench, FORMAT(name, "%s: native", measure), "ms", &pair->native);
    bench_report(bench, FORMAT(name, "%s: E2B", measure), "ms", &pair->e2b);
}

static int create(struct subject *subject, struct error *err)
{
    json_auto_t *reply = NULL;

    TRY(client_call((struct api_request){"POST", "/v2/sandboxes",
                                         json_pack("{s:s}", "templateID", DEFAULT_TEMPLATE),
                                         .reply = &reply, .at_root = true},
                    err));
    subject->id = id_from_digits("sbx_", json_get_text(reply, "sandboxID"));
    FORMAT(subject->token_header, "X-Access-Token: %s", json_get_text(reply, "envdAccessToken"));
    return 0;
}

static void subject_done(struct subject *subject)
{
    bench_discard(&subject->id);
}

static int compare_creates(struct bench *bench, struct error *err)
{
    AUTO(pair_done) struct pair pair = {0};
    AUTO_LIST struct list allow = {0};

    /* As an E2B sandbox has by default. */
    list_add(&allow, "all");
    for (int64_t turn = 0; turn < 2 * bench->rounds; turn++) {
        AUTO(subject_done) struct subject subject = {0};

        TRY(bench_settle(err));

        int64_t began = now_us();
        TRY(turn % 2 ? create(&subject, err)
                     : sandbox_create(&(struct wishes){.allow = allow}, &subject.id, err));
        samples_add_time(turn % 2 ? &pair.e2b : &pair.native, began);
    }
    report(bench, "create", &pair);
    return 0;
}

static int run_true(const struct subject *subject, bool by_e2b, struct error *err)
{
    static const char frame[] = "\0\0\0\0\x28{\"process\":{\"cmd\":\"true\"},\"stdin\":false}";

    if (!by_e2b)
        return bench_exec(subject->id.text, TEXTS("true"), err);

    AUTO_FREE char *events = NULL;
    size_t length = 0;
    AUTO_FCLOSE FILE *answer = open_memstream(&events, &length);
    TRY(client_call((struct api_request){"POST", "/process.Process/Start",
                                         .header = subject->token_header,
                                         .upload = {frame, sizeof(frame) - 1},
                                         .upload_type = "application/connect+json",
                                         .download = answer, .at_root = true},
                    err));
    fflush(answer);
    return memmem(events, length, "exit status 0", strlen("exit status 0"))
               ? 0
               : fail(err, EIO, "true did not succeed");
}

static int look_at_file(const struct subject *subject, bool by_e2b, struct error *err)
{
    return client_call(
        (struct api_request){"POST",
                             by_e2b ? "/filesystem.Filesystem/Stat"
                                    : API_PATH("/sandboxes/%s/files:stat", subject->id.text),
                             json_pack("{s:s}", "path", "/etc/passwd"), subject->token_header,
                             .at_root = by_e2b},
        err);
}

static int compare_calls(struct bench *bench, const struct subject *subject, const char *measure,
                         int (*call)(const struct subject *, bool, struct error *),
                         struct error *err)
{
    AUTO(pair_done) struct pair pair = {0};

    for (int64_t turn = 0; turn < 2 * bench->rounds * CALLS_PER_ROUND; turn++) {
        int64_t began = now_us();

        TRY(call(subject, turn % 2, err));
        samples_add_time(turn % 2 ? &pair.e2b : &pair.native, began);
        fiber_sleep(PAUSE_MS);
    }
    report(bench, measure, &pair);
    return 0;
}

int bench_e2b(struct bench *bench, struct error *err)
{
    AUTO(subject_done) struct subject subject = {0};

    TRY(compare_creates(bench, err));
    TRY(create(&subject, err));
    TRY(bench_settle(err));
    TRY(compare_calls(bench, &subject, "run true", run_true, err));
    return compare_calls(bench, &subject, "stat", look_at_file, err);
}
