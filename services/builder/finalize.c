#include "services/builder/finalize.h"

#include "lib/alloc.h"
#include "lib/list.h"
#include "schemas/guest.h"
#include "services/builder/defaults.h"
#include "services/builder/shell.h"
#include "services/builder/tools.h"

int finalize_note_base(struct job *job, struct error *err)
{
    return tools_run(job, "begin.sh", json_object(), NULL, err);
}

/* Returns a new array with the words of the recipe's start or ready command, or NULL. */
static json_t *command_words(const struct job *job, const char *field)
{
    const json_t *command = json_object_get(job->recipe, field);

    return command && !json_is_null(command) ? shell_argv(command) : NULL;
}

/* Returns a new string with the words, quoted for a script. */
static json_t *quote_words(const json_t *words)
{
    AUTO_BUFFER struct buffer text = {0};
    const json_t *word;
    size_t i;

    json_array_foreach (words, i, word) {
        buffer_printf(&text, " ");
        shell_quote(&text, json_string_value(word));
    }
    return json_string(text.data ?: "");
}

/* A Dockerfile asks for systemd with a line such as `CMD ["/sbin/init"]`. */
static bool is_init(const json_t *words)
{
    bool uses_shell = json_array_size(words) == 3 &&
                      text_equal(json_string_value(json_array_get(words, 1)), "-c");

    return (uses_shell || json_array_size(words) == 1) &&
           text_is_one_of(
               json_string_value(json_array_get(words, uses_shell ? 2 : 0)),
               TEXTS("/sbin/init", "/usr/sbin/init", SYSTEMD_PROGRAM, ("/usr" SYSTEMD_PROGRAM)));
}

static int choose_init(struct job *job, bool starts_init, struct error *err)
{
    const json_t *systemd = json_object_get(job->recipe, "systemd");
    const char *wanted = json_is_false(systemd) ? "no" : "";

    if (starts_init && json_is_false(systemd))
        return fail(err, EINVAL, "the start command is systemd, but the recipe turns systemd off");
    if (starts_init || json_is_true(systemd))
        wanted = "yes";
    return tools_run(job, "systemd.sh",
                     json_pack("{s:s,s:s,s:s}", "wanted", wanted, "marker", SYSTEMD_MARKER,
                               "program", SYSTEMD_PROGRAM),
                     NULL, err);
}

static int install_commands(struct job *job, const json_t *start, const json_t *ready,
                            struct error *err)
{
    AUTO_BUFFER struct buffer workdir = {0};

    if (!start && !ready)
        return 0;
    TRY(defaults_load(job, err));
    if (json_get_text(job->defaults, "workdir"))
        shell_quote(&workdir, json_get_text(job->defaults, "workdir"));
    return tools_run(job, "finalize.sh",
                     json_pack("{s:s,s:o,s:o,s:s,s:s}", "hook", tools_script("hook.sh"), "start",
                               quote_words(start), "ready", quote_words(ready), "user",
                               json_get_text(job->defaults, "user") ?: "", "workdir",
                               workdir.data ?: ""),
                     NULL, err);
}

int finalize_template(struct job *job, struct error *err)
{
    json_auto_t *start = command_words(job, "start_command");
    json_auto_t *ready = command_words(job, "ready_command");
    bool starts_init = is_init(start);

    TRY(tools_run(job, "save-run.sh", json_object(), NULL, err));
    TRY(choose_init(job, starts_init, err));
    return install_commands(job, starts_init ? NULL : start, ready, err);
}
