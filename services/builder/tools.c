#include "services/builder/tools.h"

#include <assert.h>

#include "lib/alloc.h"
#include "lib/embedded.h"
#include "lib/os/file.h"
#include "lib/os/program.h"
#include "lib/service/settings.h"
#include "services/builder/sandbox.h"

#define BUSYBOX TOOLS_DIRECTORY "/busybox"

extern const struct embedded_file script_files[];

static struct buffer busybox, archiver;

int tools_load(struct error *err)
{
    AUTO_FREE char *archiver_path = program_data("archiver");

    if (file_read(setting_text(SETTING_BUSYBOX), MIB(16), &busybox, err) < 0)
        return fail_context(err, "install the package busybox-static");
    return file_read(archiver_path, MIB(16), &archiver, err);
}

int tools_add_archiver(struct job *job, struct error *err)
{
    if (!job->has_archiver)
        TRY(sandbox_write(job, TOOLS_DIRECTORY "/archiver", buffer_bytes(&archiver), 0755, err));
    job->has_archiver = true;
    return 0;
}

const char *tools_script(const char *name)
{
    const struct embedded_file *script = script_files;

    while (script->name && !text_equal(script->name, name))
        script++;
    assert(script->name);
    return script->data;
}

json_t *tools_context(const char *hash)
{
    return hash ? json_pack("{s:s}", "context", hash) : NULL;
}

const char *tools_flag(const json_t *object, const char *name)
{
    return json_is_true(json_object_get(object, name)) ? "yes" : "";
}

int tools_run(struct job *job, const char *name, json_t *variables, json_t *input,
              struct error *err)
{
    json_auto_t *given = variables;
    json_auto_t *given_input = input;
    AUTO_FREE char *script = xasprintf("%s%s", tools_script("common.sh"), tools_script(name));

    if (!job->has_busybox)
        TRY(sandbox_write(job, BUSYBOX, buffer_bytes(&busybox), 0755, err));
    job->has_busybox = true;
    return sandbox_run(job,
                       json_pack("{s:[s,s,s,s,s],s:O,s:s,s:s,s:O*}", "command", BUSYBOX, "sh", "-c",
                                 script, name, "env", given, "user", "0", "cwd", "/", "input",
                                 given_input),
                       err);
}
