/* Compares calls to the E2B API with the equivalent native calls. Their samples alternate. */
#include <string.h>

#include "cli/bench/benchmarks.h"
#include "cli/client/client.h"
#include "cli/client/sandbox.h"
#include "common/template.h"
#include "lib/async/fiber.h"

#define CALLS_PER_ROUND 10
/* Time for the guest to clean up after a command, so that this is not counted in the next one. */
#define PAUSE_MS 5

struct test_sandbox {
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

static int create_with_e2b(struct test_sandbox *sandbox, struct error *err)
{
    json_auto_t *reply = NULL;

    TRY(client_call((struct api_request){"POST", "/v2/sandboxes",
                                         json_pack("{s:s}", "templateID", DEFAULT_TEMPLATE),
                                         .reply = &reply, .at_root = true},
                    err));
    sandbox->id = id_from_digits("sbx_", json_get_text(reply, "sandboxID"));
    FORMAT(sandbox->token_header, "X-Access-Token: %s", json_get_text(reply, "envdAccessToken"));
    return 0;
}

static void test_sandbox_done(struct test_sandbox *sandbox)
{
    bench_delete_sandbox(&sandbox->id);
}

static int compare_creates(struct bench *bench, struct error *err)
{
    AUTO(pair_done) struct pair pair = {0};
    AUTO_LIST struct list allow = {0};

    /* An E2B sandbox has full network access by default, so the native one gets it too. */
    list_add(&allow, "all");
    for (int64_t sample = 0; sample < 2 * bench->rounds; sample++) {
        AUTO(test_sandbox_done) struct test_sandbox sandbox = {0};

        TRY(bench_wait_for_pools(err));

        int64_t started_at = now_us();
        TRY(sample % 2
                ? create_with_e2b(&sandbox, err)
                : sandbox_create(&(struct create_options){.allow = allow}, &sandbox.id, err));
        samples_add_time(sample % 2 ? &pair.e2b : &pair.native, started_at);
    }
    report(bench, "create", &pair);
    return 0;
}

static int run_true(const struct test_sandbox *sandbox, bool use_e2b, struct error *err)
{
    /* A Connect message: one byte of flags, four of length, and the JSON. */
    static const char frame[] = "\0\0\0\0\x28{\"process\":{\"cmd\":\"true\"},\"stdin\":false}";

    if (!use_e2b)
        return bench_exec(sandbox->id.text, TEXTS("true"), err);

    AUTO_FREE char *events = NULL;
    size_t length = 0;
    AUTO_FCLOSE FILE *response = open_memstream(&events, &length);
    TRY(client_call((struct api_request){"POST", "/process.Process/Start",
                                         .header = sandbox->token_header,
                                         .upload = {frame, sizeof(frame) - 1},
                                         .upload_type = "application/connect+json",
                                         .download = response, .at_root = true},
                    err));
    fflush(response);
    if (!memmem(events, length, "exit status 0", strlen("exit status 0")))
        return fail(err, EIO, "the command true failed");
    return 0;
}

static int stat_file(const struct test_sandbox *sandbox, bool use_e2b, struct error *err)
{
    return client_call(
        (struct api_request){"POST",
                             use_e2b ? "/filesystem.Filesystem/Stat"
                                     : API_PATH("/sandboxes/%s/files:stat", sandbox->id.text),
                             json_pack("{s:s}", "path", "/etc/passwd"),
                             .header = sandbox->token_header, .at_root = use_e2b},
        err);
}

static int compare_calls(struct bench *bench, const struct test_sandbox *sandbox,
                         const char *measure,
                         int (*call)(const struct test_sandbox *, bool, struct error *),
                         struct error *err)
{
    AUTO(pair_done) struct pair pair = {0};

    for (int64_t sample = 0; sample < 2 * bench->rounds * CALLS_PER_ROUND; sample++) {
        int64_t started_at = now_us();

        TRY(call(sandbox, sample % 2, err));
        samples_add_time(sample % 2 ? &pair.e2b : &pair.native, started_at);
        fiber_sleep(PAUSE_MS);
    }
    report(bench, measure, &pair);
    return 0;
}

int bench_e2b(struct bench *bench, struct error *err)
{
    AUTO(test_sandbox_done) struct test_sandbox sandbox = {0};

    TRY(compare_creates(bench, err));
    TRY(create_with_e2b(&sandbox, err));
    TRY(bench_wait_for_pools(err));
    TRY(compare_calls(bench, &sandbox, "run true", run_true, err));
    return compare_calls(bench, &sandbox, "stat", stat_file, err);
}
