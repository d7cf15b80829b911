/* `berth run` and `berth exec`. */
#include <string.h>

#include "cli/attach.h"
#include "cli/commands.h"
#include "cli/sandboxes.h"
#include "lib/settings.h"

#define ABOUT_STREAMS \
    "Standard input is passed on unless it is a terminal. The exit status is the command's,\nor " \
    "125 if Berth failed."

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

int command_run(int argc, char **argv, struct error *err)
{
    static struct wishes wishes;
    static struct circumstances circumstances;
    const struct usage usage = {
        "berth run [OPTIONS] -- COMMAND [ARGUMENT...]",
        "Runs a command in a new sandbox, and deletes the sandbox.\n" ABOUT_STREAMS, 1, ANY_NUMBER,
        1};
    const struct option_row options[] = {
        WISH_OPTIONS(wishes), CIRCUMSTANCE_OPTIONS(circumstances), {0}};
    const char *const *command = settings_parse(FOR_CLIENT, &usage, options, argc, argv);
    json_auto_t *request = command_request(command, &circumstances);
    struct error untidy;
    struct id id;

    client_catch_signals();
    TRY(sandbox_create(&wishes, &id, err));

    int status = attach_run(id.text, TAKE(request), err);
    if (client_call((struct call){"DELETE", PATH("/sandboxes/%s", id.text)}, &untidy) < 0 &&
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
    const char *const *operands = settings_parse(FOR_CLIENT, &usage, options, argc, argv);
    struct id id;

    TRY(sandbox_resolve(operands[0], &id, err));
    client_catch_signals();
    return attach_run(id.text, command_request(operands + 1, &circumstances), err);
}
