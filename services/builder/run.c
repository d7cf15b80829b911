#include "services/builder/run.h"

#include <string.h>

#include "services/builder/defaults.h"
#include "services/builder/image.h"
#include "services/builder/mounts.h"
#include "services/builder/sandbox.h"
#include "services/builder/tools.h"

#define PROGRAM_FILE TOOLS_DIRECTORY "/program"

static int prepare_command(struct job *job, const json_t *step, json_t **words, struct error *err)
{
    const char *program = json_get_text(step, "program");

    if (!program)
        return image_command_words(job, json_object_get(step, "command"), words, err);
    *words = json_pack("[s]", PROGRAM_FILE);
    return sandbox_write(job, PROGRAM_FILE, (struct bytes){program, strlen(program)}, 0755, err);
}

int run_step(struct job *job, const json_t *step, struct error *err)
{
    json_auto_t *env = json_copy(job->arguments);
    json_auto_t *words = NULL;

    json_object_update(env, json_object_get(step, "variables"));
    TRY(prepare_command(job, step, &words, err));
    TRY(defaults_restore_workdir(job, job_user(job), err));
    TRY(mounts_make(job, step, env, err));
    TRY(sandbox_run(job,
                    json_pack("{s:O,s:O*,s:O}", "command", words, "user",
                              json_object_get(step, "user"), "env", env),
                    err));
    return mounts_remove(job, step, err);
}
