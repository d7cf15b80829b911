#include "services/builder/image.h"

#include "lib/alloc.h"
#include "services/builder/sandbox.h"
#include "services/builder/shell.h"

#define MAX_TRIGGERS_SIZE ((size_t)KIB(64))

int image_read_words(struct job *job, const char *field, json_t **words, struct error *err)
{
    AUTO_BUFFER struct buffer file = {0};
    json_t *word;
    size_t i;

    if (sandbox_read(job, IMAGE_CONFIG_FILE, &file, err) < 0 && err->code != ENOENT)
        return failed(err);

    json_auto_t *image = file.length ? json_parse_untrusted(buffer_bytes(&file), 0, NULL) : NULL;
    *words = json_array();
    json_array_foreach (json_object_get(json_object_get(image, "config"), field), i, word)
        if (json_is_string(word))
            json_array_append(*words, word);
    return 0;
}

int image_command_words(struct job *job, const json_t *command, json_t **words, struct error *err)
{
    json_auto_t *shell = NULL;

    if (!command || json_is_null(command)) {
        *words = json_array();
        return 0;
    }
    if (job_is_dockerfile(job) && json_is_string(command))
        TRY(image_read_words(job, "Shell", &shell, err));
    if (json_array_size(shell)) {
        json_array_append_new(shell, json_deep_copy(command));
        *words = TAKE(shell);
    } else {
        *words = shell_argv(command);
    }
    return 0;
}

int image_check_triggers(struct job *job, const json_t *from, struct error *err)
{
    const char *image = json_get_text(from, "image") ?: json_get_text(from, "archive");
    const json_t *expected = json_object_get(from, "triggers");
    json_auto_t *triggers = NULL;

    TRY(image_read_words(job, "OnBuild", &triggers, err));
    if (json_array_size(triggers) + json_array_size(expected) == 0 ||
        json_equal(triggers, expected))
        return 0;
    if (json_dumpb(triggers, NULL, 0, JSON_COMPACT) > MAX_TRIGGERS_SIZE)
        return fail(err, E2BIG, "an image's ONBUILD triggers may take at most 64 KiB");

    json_auto_t *by_image = json_pack("{s:O}", image, triggers);
    job->triggers = json_serialize(by_image);
    return fail(err, EINVAL, "the image has ONBUILD triggers that the recipe lacks");
}
