#include "services/builder/finalize.h"

#include "lib/alloc.h"
#include "lib/list.h"
#include "lib/regular_expression.h"
#include "schemas/guest.h"
#include "services/builder/defaults.h"
#include "services/builder/image.h"
#include "services/builder/sandbox.h"
#include "services/builder/shell.h"
#include "services/builder/tools.h"

#define SIZE_FILE TOOLS_DIRECTORY "/size"

int finalize_note_base(struct job *job, struct error *err)
{
    return tools_run(job, "begin.sh", json_object(), NULL, err);
}

int finalize_save_run(struct job *job, struct error *err)
{
    return tools_run(job, "save-run.sh", json_object(), NULL, err);
}

/* A Dockerfile's CMD follows its ENTRYPOINT, or else the image's. The array is empty for none. */
static int read_start_command(struct job *job, json_t **start, struct error *err)
{
    const json_t *own = json_object_get(json_object_get(job->recipe, "dockerfile"), "entrypoint");
    json_auto_t *command = NULL;

    TRY(image_command_words(job, json_object_get(job->recipe, "start_command"), &command, err));
    if (job_is_dockerfile(job) && !own && json_array_size(command))
        TRY(image_read_words(job, "Entrypoint", start, err));
    else
        TRY(image_command_words(job, own, start, err));
    json_array_extend(*start, command);
    return 0;
}

static int note_unused_command(struct job *job, struct error *err)
{
    json_auto_t *entrypoint = NULL;
    json_auto_t *command = NULL;

    TRY(image_read_words(job, "Entrypoint", &entrypoint, err));
    TRY(image_read_words(job, "Cmd", &command, err));
    json_array_extend(entrypoint, command);

    AUTO_FREE char *text = json_serialize(entrypoint);
    if (json_array_size(entrypoint) == 0)
        return 0;
    return job_log(job, err, "The image's own command, %.200s, is not started", text);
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

/*
 * Returns a new string of quoted NAME=VALUE words, for the template's variables that would be lost
 * on the way to the command: a shell drops a name such as a.b, and a change of user sets others.
 */
static json_t *quote_lost_variables(const struct job *job)
{
    json_auto_t *words = json_array();
    const char *name;
    json_t *value;

    json_object_foreach (json_object_get(job->defaults, "env"), name, value)
        if (!text_matches(name, "^[A-Za-z_][A-Za-z0-9_]*$") ||
            text_is_one_of(name, TEXTS("HOME", "USER", "LOGNAME")))
            json_array_append_new(words, json_sprintf("%s=%s", name, json_string_value(value)));
    return quote_words(words);
}

static int install_commands(struct job *job, const json_t *start, const json_t *ready,
                            struct error *err)
{
    AUTO_BUFFER struct buffer workdir = {0};

    if (json_array_size(start) + json_array_size(ready) == 0)
        return 0;
    if (json_get_text(job->defaults, "workdir"))
        shell_quote(&workdir, json_get_text(job->defaults, "workdir"));
    return tools_run(job, "finalize.sh",
                     json_pack("{s:s,s:o,s:o,s:s,s:s,s:o}", "hook", tools_script("hook.sh"),
                               "start", quote_words(start), "ready", quote_words(ready), "user",
                               job_user(job), "workdir", workdir.data ?: "", "variables",
                               quote_lost_variables(job)),
                     NULL, err);
}

static int measure_disk(struct job *job, struct error *err)
{
    AUTO_BUFFER struct buffer text = {0};

    TRY(tools_run(job, "measure.sh", json_pack("{s:s}", "result", SIZE_FILE), NULL, err));
    TRY(sandbox_read(job, SIZE_FILE, &text, err));
    if (!text_to_integer(text.data ?: "", 1, INT64_MAX, &job->used_bytes))
        return fail(err, EIO, "the guest did not say how much of its disk is in use");
    return 0;
}

int finalize_template(struct job *job, struct error *err)
{
    json_auto_t *start = NULL;
    json_auto_t *ready = NULL;

    TRY(read_start_command(job, &start, err));
    TRY(image_command_words(job, json_object_get(job->recipe, "ready_command"), &ready, err));
    if (json_array_size(start) == 0)
        TRY(note_unused_command(job, err));

    bool starts_init = is_init(start);
    TRY(defaults_load(job, err));
    TRY(defaults_restore_workdir(job, "0", err));
    TRY(tools_run(job, "clean.sh", json_pack("{s:s}", "image_config", IMAGE_CONFIG_FILE), NULL,
                  err));
    TRY(finalize_save_run(job, err));
    TRY(choose_init(job, starts_init, err));
    TRY(install_commands(job, starts_init ? NULL : start, ready, err));
    return measure_disk(job, err);
}
