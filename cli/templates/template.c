/* `berth template`. */
#include <string.h>

#include "cli/client/client.h"
#include "cli/client/table.h"
#include "cli/commands.h"
#include "cli/templates/build.h"
#include "cli/templates/pull.h"
#include "lib/alloc.h"
#include "lib/service/settings.h"

static int command_template_ls(int argc, char **argv, struct error *err)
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

    settings_parse(PROGRAM_CLIENT, &usage, options, argc, argv);
    TRY(client_list("/templates", &templates, err));
    if (as_json)
        return table_print(columns, templates, true);
    json_array_foreach (templates, i, template) {
        json_array_foreach (json_object_get(template, "variants"), j, release) {
            const char *digest = text_after(json_get_text(release, "content_hash"), "sha256:");

            json_object_set_new(release, "digest", json_sprintf("%.12s", digest ?: ""));
            json_object_set(release, "description", json_object_get(template, "description"));
            json_array_append(releases, release);
        }
    }
    return table_print(columns, releases, false);
}

/* The path of the template in a reference, or of a tag of it. The caller frees it. */
static char *template_path(const char *reference, const char *tag)
{
    AUTO_FREE char *name = xstrndup(reference, strcspn(reference, ":@"));
    AUTO_FREE char *escaped_name = client_escape(name);
    AUTO_FREE char *escaped_tag = client_escape(tag ?: "");

    if (!*name || (tag && !*tag))
        usage_error("'%s' lacks a name or a tag", reference);
    return xasprintf("/templates/%s%s%s", escaped_name, tag ? "/tags/" : "", escaped_tag);
}

static int command_template_tag(int argc, char **argv, struct error *err)
{
    const struct usage usage = {"berth template tag NAME[:TAG|@sha256:DIGEST] NEW-TAG",
                                "Gives a release a tag, which leaves any that had it.", 2, 2};
    const char *const *operands = settings_parse(PROGRAM_CLIENT, &usage, NULL, argc, argv);
    AUTO_FREE char *path = template_path(operands[0], operands[1]);

    return client_call(
        (struct api_request){"PUT", path, json_pack("{s:o}", "release", json_text(operands[0]))},
        err);
}

static int command_template_rm(int argc, char **argv, struct error *err)
{
    const struct usage usage = {
        "berth template rm [OPTIONS] NAME[:TAG]...",
        "Deletes a template with all its releases, or just a tag. Sandboxes made from it run on.",
        1, UNLIMITED_OPERANDS};
    bool untagged = false;
    const struct option_row options[] = {
        {"untagged", .flag = &untagged, .help = "Delete only the releases that have no tag"}, {0}};

    for (const char *const *name = settings_parse(PROGRAM_CLIENT, &usage, options, argc, argv);
         *name; name++) {
        AUTO_FREE char *path = template_path(*name, text_after(strchr(*name, ':'), ":"));

        if (strchr(*name, '@'))
            usage_error("to delete a release, remove its tags and then use --untagged");
        TRY(client_call((struct api_request){"DELETE", API_PATH("%s%s", path,
                                                                untagged ? "?untagged=true" : "")},
                        err));
    }
    return 0;
}

/* Each is as the commands of commands.h are. */
static const struct {
    const char *name, *summary;
    int (*run)(int argc, char **argv, struct error *err);
} subcommands[] = {
    {"pull", "Make built-in templates (as root)", command_template_pull},
    {"build", "Build a template from a Dockerfile, an image or another template",
     command_template_build},
    {"ls", "List templates and their releases", command_template_ls},
    {"tag", "Give a release a tag", command_template_tag},
    {"rm", "Delete templates or tags", command_template_rm},
};

int command_template(int argc, char **argv, struct error *err)
{
    bool asked = text_equal(argv[1], "--help") || text_equal(argv[1], "-h");
    FILE *out = asked ? stdout : stderr;

    for (size_t i = 0; i < COUNT(subcommands); i++)
        if (text_equal(argv[1], subcommands[i].name))
            return subcommands[i].run(argc - 1, argv + 1, err);
    fprintf(out, "Usage: berth template COMMAND [OPTIONS]\n\nCommands:\n");
    for (size_t i = 0; i < COUNT(subcommands); i++)
        fprintf(out, "  %-6s %s\n", subcommands[i].name, subcommands[i].summary);
    fprintf(out, "\nSee berth template COMMAND --help.\n");
    return asked ? EXIT_SUCCESS : EXIT_USAGE;
}
