/* `berth template build`: makes a recipe, submits it, and prints the log of the build. */
#include "cli/templates/build.h"

#include <string.h>

#include "cli/client/arguments.h"
#include "cli/client/client.h"
#include "cli/client/sandbox.h"
#include "cli/commands.h"
#include "cli/templates/base.h"
#include "cli/templates/build_secrets.h"
#include "cli/templates/dockerfile/dockerfile.h"
#include "cli/templates/logins.h"
#include "common/security/build_token.h"
#include "common/template.h"
#include "lib/alloc.h"
#include "lib/async/fiber.h"
#include "lib/os/file.h"

#define PASSWORD_VARIABLE "BERTH_REGISTRY_PASSWORD"
#define RECONNECT_TIMEOUT MINUTES(1)
#define RECONNECT_INTERVAL_MS 200

struct build_options {
    const char *file, *base, *start, *ready, *description, *target;
    struct registry_options registry;
    struct list tags, arguments, commands, secrets;
    struct create_options create;
    bool no_cache, systemd;
    const char *directory; /* NULL if none is given */
};

/* A Dockerfile is translated again when a build finds that an image has ONBUILD triggers. */
struct history {
    json_t *triggers; /* by image */
    json_t *notes;    /* a set of those that have been printed */
};

struct log_reader {
    char cursor_header[64];
    int64_t last_contact_at;
    json_t *finished; /* the build, once it has ended */
};

/* BuildKit also accepts the name in lower case. The caller frees the path. */
static char *find_dockerfile(const char *directory)
{
    AUTO_FREE char *usual = xasprintf("%s/Dockerfile", directory);
    AUTO_FREE char *lower_case = xasprintf("%s/dockerfile", directory);

    return !file_exists(usual) && file_exists(lower_case) ? TAKE(lower_case) : TAKE(usual);
}

static int read_dockerfile(const struct build_options *given, struct history *history, json_t *base,
                           json_t *recipe, struct error *err)
{
    const char *directory = given->directory ?: ".";
    AUTO_FREE char *path = xstrdup(given->file) ?: find_dockerfile(directory);
    json_auto_t *arguments = pairs_to_object(&given->arguments, json_string);
    json_auto_t *secrets = json_object();
    AUTO_FILE_TREE struct file_tree context = {0};
    AUTO_OWNING_LIST struct list notes = {0};
    struct dockerfile_options options = {path,          &context, arguments,        secrets,
                                         given->target, base,     history->triggers};

    TRY(build_secrets_read(&given->secrets, secrets, err));
    TRY(build_context_open(&context, directory, path, err));
    TRY(dockerfile_translate(&options, recipe, &notes, err));
    for (size_t i = 0; i < notes.count; i++) {
        AUTO_FREE char *note = text_printable(notes.items[i]);

        if (!json_object_get(history->notes, note))
            fprintf(stderr, "Note: %s\n", note);
        json_object_set_new(history->notes, note, json_true());
    }
    /* --start replaces both CMD and ENTRYPOINT. */
    if (given->start)
        json_object_set_new(json_object_get(recipe, "dockerfile"), "entrypoint", json_array());
    return 0;
}

/* No Dockerfile is read if --from is given without a file or a directory. */
static int read_steps(const struct build_options *given, struct history *history, json_t *recipe,
                      struct error *err)
{
    json_auto_t *base = NULL;

    if (given->base)
        TRY(base_resolve_option(given->base, &base, err));
    if (!base || given->file || given->directory)
        TRY(read_dockerfile(given, history, base, recipe, err));
    else if (given->target || given->arguments.count || given->secrets.count)
        usage_error("--target, --build-arg and --build-secret need a Dockerfile");
    else
        json_object_update_new(recipe, json_pack("{s:O,s:[]}", "from", base, "steps"));
    for (size_t i = 0; i < given->commands.count; i++)
        json_array_append_new(
            json_object_get(recipe, "steps"),
            json_pack("{s:s,s:o}", "type", "run", "command", json_text(given->commands.items[i])));
    return 0;
}

static int add_options(const struct build_options *given, json_t *recipe, struct error *err)
{
    const struct create_options *create = &given->create;
    json_t *tags = json_array();

    for (size_t i = 0; i < given->tags.count; i++)
        json_array_append_new(tags, json_text(given->tags.items[i]));
    json_object_update_new(
        recipe, json_pack("{s:o,s:b,s:o,s:o,s:o*,s:o*}", "tags", tags, "no_cache", given->no_cache,
                          "description", json_text(given->description), "resources",
                          resource_options(create->vcpu, create->memory, create->disk),
                          "start_command", given->start ? json_text(given->start) : NULL,
                          "ready_command", given->ready ? json_text(given->ready) : NULL));
    if (given->systemd)
        json_object_set_new(recipe, "systemd", json_true());
    TRY(logins_add(recipe, &given->registry, err));
    return sandbox_add_network_policy(create, recipe, err);
}

static int print_event(void *context, const char *id, const json_t *event, struct error *err UNUSED)
{
    struct log_reader *reader = context;
    AUTO_FREE char *line = text_printable(json_get_text(event, "message") ?: "");

    reader->last_contact_at = now_ms();
    /* Lines of the log have ids. The last event has none, and is the finished build. */
    if (!id) {
        reader->finished = json_deep_copy(event);
        return 0;
    }
    FORMAT(reader->cursor_header, "Last-Event-ID: %s", id);
    fprintf(stderr, "%s%s\n", text_equal(json_get_text(event, "source"), "output") ? "    " : "",
            line);
    return 0;
}

/*
 * Prints the log until the build ends, and replaces `*build` with the finished build. Reconnects if
 * the API restarts. A signal cancels the build.
 */
static int follow_log(const char *path, json_t **build, struct error *err)
{
    struct log_reader reader = {"Last-Event-ID: 0", now_ms()};

    client_catch_signals();
    while (!reader.finished) {
        int64_t started_at = now_ms();
        int result = client_call((struct api_request){"GET", API_PATH("%s/events", path),
                                                      .header = reader.cursor_header,
                                                      .on_event = print_event, .context = &reader,
                                                      .interruptible = true},
                                 err);

        if (result == -EINTR)
            return client_call(
                (struct api_request){"POST", API_PATH("%s:cancel", path), .reply = build}, err);
        /* A connection that lasted this long reached the API, even if the log was quiet. */
        if (now_ms() > started_at + SECONDS(1))
            reader.last_contact_at = now_ms();
        if (result < 0 &&
            (!client_can_retry(result) || now_ms() > reader.last_contact_at + RECONNECT_TIMEOUT))
            return result;
        if (result < 0)
            fiber_sleep(RECONNECT_INTERVAL_MS);
    }
    json_decref(*build);
    *build = reader.finished;
    return 0;
}

/* Gives the finished build, whether or not it has succeeded. */
static int run_build(const char *name, json_t *recipe, json_t **build, struct error *err)
{
    AUTO_FREE char *escaped = client_escape(name);

    TRY(send_when_template_is_made(
        json_get_text(json_object_get(recipe, "from"), "template"), client_call,
        (struct api_request){"POST", API_PATH("/templates/%s/builds", escaped), json_incref(recipe),
                             .reply = build},
        err));
    return follow_log(API_PATH("/templates/%s/builds/%s", escaped, json_get_text(*build, "id")),
                      build, err);
}

static int read_digest(const json_t *build, char **digest, struct error *err)
{
    if (!json_get_text(build, "digest"))
        return base_explain_failure(json_get_text(build, "error") ?: "the build failed", err);
    *digest = xstrdup(json_get_text(build, "digest"));
    return 0;
}

int template_build(const char *name, json_t *recipe, char **digest, struct error *err)
{
    json_auto_t *build = NULL;

    TRY(run_build(name, recipe, &build, err));
    return read_digest(build, digest, err);
}

/* Each stage may have an image with triggers, which take another build to learn. */
static int build_with_triggers(const char *name, const struct build_options *given, char **digest,
                               struct error *err)
{
    json_auto_t *triggers = json_object();
    json_auto_t *notes = json_object();

    for (int retries = 0;; retries++) {
        json_auto_t *recipe = json_object();
        json_auto_t *build = NULL;

        TRY(read_steps(given, &(struct history){triggers, notes}, recipe, err));
        TRY(add_options(given, recipe, err));
        TRY(run_build(name, recipe, &build, err));

        json_t *found = json_object_get(build, "triggers");
        if (json_object_size(found) == 0 || retries > MAX_STAGES)
            return read_digest(build, digest, err);
        json_object_update(triggers, found);
        fprintf(stderr, "The image has ONBUILD triggers, so the build starts again with them\n");
    }
}

int command_template_build(struct invocation *invocation, struct error *err)
{
    static struct build_options given;
    const struct usage usage = {
        "berth template build [OPTIONS] NAME[:TAG] [DIRECTORY]",
        "Builds a template from the Dockerfile in DIRECTORY, by default the current one, or from\n"
        "--from and --run alone, and prints the release. Steps and the start command have no\n"
        "network access except what --allow and --secret give them.",
        .min_operands = 1, .max_operands = 2};
    const struct option_row options[] = {
        {"file", 'f', "FILE", "The Dockerfile, if it is not in DIRECTORY", .value = &given.file},
        {"from", 0, "BASE",
         "Start from a template, a checkpoint, an image, oci-archive:FILE or docker-archive:FILE",
         .value = &given.base},
        {"target", 0, "STAGE", "Build this stage of the Dockerfile, instead of the last",
         .value = &given.target},
        {"run", 0, "COMMAND", "Add a step that runs this command; may be repeated",
         .values = &given.commands},
        {"start", 0, "COMMAND", "A command that is already running in each new sandbox, like CMD",
         .value = &given.start, .if_empty = "none"},
        {"ready", 0, "COMMAND", "A command that succeeds once --start is ready, like HEALTHCHECK",
         .value = &given.ready, .if_empty = "none"},
        {"systemd", .flag = &given.systemd,
         .help = "Boot with systemd, which the template must have installed"},
        {"build-arg", 0, "NAME[=VALUE]", "Set a variable that ARG declares; may be repeated",
         .values = &given.arguments},
        {"build-secret", 0, "id=ID,src=FILE",
         "Give a secret mount a file, or with env=NAME a variable; may be repeated",
         .values = &given.secrets},
        {"tag", 0, "TAG", "Give the release another tag; may be repeated", .values = &given.tags},
        {"description", 0, "TEXT", "A description to show in listings",
         .value = &given.description},
        {"vcpu", 0, "N", "Virtual CPUs of the build, and the default for its sandboxes",
         .value = &given.create.vcpu},
        {"memory", 0, "MIB", "Memory of the build, and the default for its sandboxes",
         .value = &given.create.memory},
        {"disk", 0, "MIB", "Disk of the build, and the default for its sandboxes",
         .value = &given.create.disk},
        {"allow", 0, "HOST[:PORT]",
         "Let steps reach a name, *.name, address, range, @LIST or all; may be repeated",
         .values = &given.create.allow},
        {"secret", 0, "NAME", "Let steps use a secret, and reach its hosts; may be repeated",
         .values = &given.create.secrets},
        {"registry-user", 0, "USER",
         "Log in to the registry, with the password in " PASSWORD_VARIABLE,
         .value = &given.registry.user},
        {"insecure-registry", .flag = &given.registry.insecure,
         .help = "Accept plain HTTP or any certificate from the registry"},
        {"no-cache", .flag = &given.no_cache, .help = "Fetch the image and run every step again"},
        {0},
    };
    const char *const *operands = command_parse(invocation, &usage, options);
    AUTO_FREE char *name = xstrndup(operands[0], strcspn(operands[0], ":"));
    AUTO_FREE char *digest = NULL;

    if (!*name)
        usage_error("the template needs a name");
    if (strchr("./", *name))
        usage_error("give the template's name first, as in berth template build NAME %s", name);
    given.registry.password = getenv(PASSWORD_VARIABLE);
    if (given.registry.user && !given.registry.password)
        usage_error("--registry-user needs the password in " PASSWORD_VARIABLE);
    list_add(&given.tags, text_after(operands[0] + strlen(name), ":") ?: DEFAULT_TAG);
    given.directory = operands[1];
    TRY(build_with_triggers(name, &given, &digest, err));
    printf("%s@%s\n", name, digest);
    return 0;
}
