/* `berth run` and `berth exec`. */
#include <pthread.h>
#include <string.h>

#include "cli/client/sandbox.h"
#include "cli/commands.h"
#include "cli/sandboxes/remote_command.h"
#include "lib/async/fiber.h"
#include "lib/service/settings.h"

/* The sandbox of a `berth run` that was killed deletes itself after this long. */
#define ABANDONED_AFTER "1m"
#define RENEWALS_PER_TIMEOUT 4

#define ABOUT_STREAMS \
    "Standard input is passed on unless it is a terminal. The exit status is the command's,\nor " \
    "125 if Berth failed."

struct renewal {
    struct id sandbox_id;
    const char *timeout;
};

struct circumstances {
    const char *user, *cwd, *timeout;
    struct list env;
};

/* clang-format off */
#define CIRCUMSTANCE_OPTIONS(circumstances) \
    {"user", 'u', "USER", "Who runs the command", .value = &(circumstances).user}, \
    {"cwd", 'w', "DIR", "Where it runs; the user's home by default", .value = &(circumstances).cwd}, \
    {"timeout", 0, "TIME", "Kill it after this long, such as 30s", .value = &(circumstances).timeout}, \
    ENV_OPTION((circumstances).env)
/* clang-format on */

static json_t *in_base64(const char *text)
{
    return json_base64((struct bytes){text, strlen(text)});
}

static json_t *command_request(const char *const *argv, const struct circumstances *circumstances)
{
    json_t *command = json_array();

    for (; *argv; argv++)
        json_array_append_new(command, in_base64(*argv));

    json_t *request =
        json_pack("{s:o,s:o,s:o,s:o}", "command_base64", command, "env_base64",
                  pairs_to_object(&circumstances->env, in_base64), "user",
                  json_text(circumstances->user), "timeout", json_text(circumstances->timeout));
    client_set_raw(request, "cwd", circumstances->cwd);
    return request;
}

/*
 * A thread that nobody waits for. The attached stream keeps the sandbox in use too, but the API
 * closes a stream that is not read, as when our own output goes to a pager.
 */
static void *keep_in_use(void *argument)
{
    const struct renewal *renewal = argument;
    struct error err;
    int64_t timeout_ms;

    /* The API has already accepted this text. */
    if (duration_parse(renewal->timeout, &timeout_ms) < 0)
        return NULL;
    for (;;) {
        fiber_sleep(timeout_ms / RENEWALS_PER_TIMEOUT);
        if (client_call((struct api_request){"POST",
                                             API_PATH("/sandboxes/%s:set_timeout",
                                                      renewal->sandbox_id.text),
                                             json_pack("{s:s}", "timeout", renewal->timeout)},
                        &err) == -ENOENT)
            return NULL;
    }
}

static int run_in(const char *sandbox_id, const char *idle_timeout, json_t *request,
                  struct error *err)
{
    static struct renewal renewal;
    pthread_t renewer;

    renewal = (struct renewal){id_copy(sandbox_id), idle_timeout};
    if ((errno = pthread_create(&renewer, NULL, keep_in_use, &renewal)) != 0)
        return fail_errno(err, "start a thread");
    return attach_run(sandbox_id, json_incref(request), err);
}

int command_run(int argc, char **argv, struct error *err)
{
    static struct wishes wishes;
    static struct circumstances circumstances;
    const struct usage usage = {
        "berth run [OPTIONS] -- COMMAND [ARGUMENT...]",
        "Runs a command in a new sandbox, and deletes the sandbox. If berth is killed, the\n"
        "sandbox is deleted after --idle-timeout, which here is " ABANDONED_AFTER
        " by default.\n" ABOUT_STREAMS,
        1, ANY_NUMBER, 1};
    const struct option_row options[] = {
        WISH_OPTIONS(wishes), CIRCUMSTANCE_OPTIONS(circumstances), {0}};
    const char *const *command = settings_parse(PROGRAM_CLIENT, &usage, options, argc, argv);
    json_auto_t *request = command_request(command, &circumstances);
    struct error untidy;
    struct id id;

    wishes.idle_timeout = wishes.idle_timeout ?: ABANDONED_AFTER;
    wishes.idle_action = "delete";
    client_catch_signals();
    TRY(sandbox_create(&wishes, &id, err));

    int status = run_in(id.text, wishes.idle_timeout, request, err);
    if (client_call((struct api_request){"DELETE", API_PATH("/sandboxes/%s", id.text)}, &untidy) <
            0 &&
        untidy.code != ENOENT)
        fprintf(stderr, "berth: %s was not deleted: %s\n", id.text, untidy.message);
    return status;
}

int command_exec(int argc, char **argv, struct error *err)
{
    static struct circumstances circumstances;
    const struct usage usage = {"berth exec [OPTIONS] SANDBOX -- COMMAND [ARGUMENT...]",
                                "Runs a command in a sandbox.\n" ABOUT_STREAMS, 2, ANY_NUMBER, 2};
    const struct option_row options[] = {CIRCUMSTANCE_OPTIONS(circumstances), {0}};
    const char *const *operands = settings_parse(PROGRAM_CLIENT, &usage, options, argc, argv);
    struct id id;

    TRY(sandbox_resolve(operands[0], &id, err));
    client_catch_signals();
    return attach_run(id.text, command_request(operands + 1, &circumstances), err);
}
