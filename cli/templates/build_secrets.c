#include "cli/templates/build_secrets.h"

#include "cli/templates/dockerfile/run.h"
#include "common/security/build_token.h"
#include "lib/os/file.h"
#include "lib/text.h"

/* With only an id, the secret is the variable of that name, or else the file. */
static int read_secret(const char *option, json_t *secrets, struct error *err)
{
    json_auto_t *fields = run_mount_options(option);
    const char *id = json_get_text(fields, "id"), *source = json_get_text(fields, "source");
    const char *variable = json_get_text(fields, "env"), *type = json_get_text(fields, "type");
    AUTO_BUFFER struct buffer value = {0};

    if (!id || json_object_size(fields) != 1u + !!source + !!variable + !!type ||
        (source && variable) || (type && !text_is_one_of(type, TEXTS("file", "env"))))
        return fail(err, EINVAL, "expected id=ID,src=FILE or id=ID,env=NAME");
    if (!variable && (text_equal(type, "env") || (!type && !source && getenv(id))))
        variable = source ?: id;
    if (variable && !getenv(variable))
        return fail(err, EINVAL, "the variable %s is not set", variable);
    if (variable)
        buffer_printf(&value, "%s", getenv(variable));
    else
        TRY(file_read(source ?: id, MAX_BUILD_SECRET_SIZE, &value, err));
    json_object_set_new(secrets, id, json_base64(buffer_bytes(&value)));
    return 0;
}

int build_secrets_read(const struct list *options, json_t *secrets, struct error *err)
{
    for (size_t i = 0; i < options->count; i++)
        if (read_secret(options->items[i], secrets, err) < 0)
            return fail_context(err, "--build-secret");
    return 0;
}
