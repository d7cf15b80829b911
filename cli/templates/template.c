/* `berth template`: its table of subcommands, and `ls`, `tag` and `rm`. */
#include <string.h>

#include "cli/client/client.h"
#include "cli/client/table.h"
#include "cli/commands.h"
#include "lib/alloc.h"

static int command_template_ls(struct invocation *invocation, struct error *err)
{
    static const struct column columns[] = {
        {"TEMPLATE", "reference"},
        {"DIGEST", "digest"},
        {"VCPU", "resources.vcpu"},
        {"MEMORY", "resources.memory_mib"},
        {"BUILT", "built_at"},
        {"DESCRIPTION", "description"},
        {0},
    };
    const struct usage usage = {"berth template ls [OPTIONS]",
                                "Lists the releases of your templates and the built-in ones."};
    bool as_json = false;
    const struct option_row options[] = {JSON_OPTION(as_json), {0}};
    json_auto_t *templates = NULL;
    json_auto_t *releases = json_array();
    json_t *template, *release;
    size_t i, j;

    command_parse(invocation, &usage, options);
    TRY(client_list("/templates", &templates, err));
    if (as_json) {
        print_json(templates);
        return 0;
    }
    json_array_foreach (templates, i, template) {
        json_array_foreach (json_object_get(template, "variants"), j, release) {
            const char *digest = text_after(json_get_text(release, "content_hash"), "sha256:");

            json_object_set_new(release, "digest", json_sprintf("%.12s", digest ?: ""));
            json_object_set(release, "description", json_object_get(template, "description"));
            json_array_append(releases, release);
        }
    }
    table_print(columns, releases, false);
    return 0;
}

/* Returns the API path of a template, or of its `tag` if that is not NULL. The caller frees it. */
static char *template_path(const char *reference, const char *tag)
{
    AUTO_FREE char *name = xstrndup(reference, strcspn(reference, ":@"));
    AUTO_FREE char *escaped_name = client_escape(name);
    AUTO_FREE char *escaped_tag = client_escape(tag ?: "");

    if (!*name || (tag && !*tag))
        usage_error("'%s' lacks a name or a tag", reference);
    return xasprintf("/templates/%s%s%s", escaped_name, tag ? "/tags/" : "", escaped_tag);
}

static int command_template_tag(struct invocation *invocation, struct error *err)
{
    const struct usage usage = {
        "berth template tag NAME[:TAG|@sha256:DIGEST] NEW-TAG",
        "Gives a release a tag. If another release has the tag, the tag is moved.",
        .min_operands = 2, .max_operands = 2};
    const char *const *operands = command_parse(invocation, &usage, NULL);
    AUTO_FREE char *path = template_path(operands[0], operands[1]);

    return client_call(
        (struct api_request){"PUT", path, json_pack("{s:o}", "release", json_text(operands[0]))},
        err);
}

static int command_template_rm(struct invocation *invocation, struct error *err)
{
    const struct usage usage = {
        "berth template rm [OPTIONS] NAME[:TAG]...",
        "Deletes a template with all its releases, or only a tag. Sandboxes that were created\n"
        "from it keep running.",
        .min_operands = 1, .max_operands = UNLIMITED_OPERANDS};
    bool untagged = false;
    const struct option_row options[] = {
        {"untagged", .flag = &untagged, .help = "Delete only the releases that have no tag"}, {0}};

    for (const char *const *name = command_parse(invocation, &usage, options); *name; name++) {
        AUTO_FREE char *path = template_path(*name, text_after(strchr(*name, ':'), ":"));

        if (untagged && strchr(*name, ':') && !strchr(*name, '@'))
            usage_error("--untagged takes a template's name without a tag, not %s", *name);
        if (strchr(*name, '@'))
            usage_error("to delete a release, remove its tags and then use --untagged");
        TRY(client_call((struct api_request){"DELETE", API_PATH("%s%s", path,
                                                                untagged ? "?untagged=true" : "")},
                        err));
    }
    return 0;
}

const struct command template_commands[] = {
    {"pull", "Make built-in templates (as root)", command_template_pull,
     "sudo berth template pull base"},
    {"build", "Build a template from a Dockerfile, an image or another template",
     command_template_build, "berth template build --allow packages.example.com web ."},
    {"ls", "List templates and their releases", command_template_ls, "berth template ls"},
    {"tag", "Give a release a tag", command_template_tag, "berth template tag web:latest stable"},
    {"rm", "Delete templates or tags", command_template_rm, "berth template rm --untagged web"},
    {0},
};
