/* `berth template`. */
#include "cli/client.h"
#include "cli/commands.h"
#include "cli/pull.h"
#include "cli/table.h"
#include "lib/settings.h"

static int template_ls(int argc, char **argv, struct error *err)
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

    settings_parse(FOR_CLIENT, &usage, options, argc, argv);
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

/* Each is as the commands of commands.h are. */
static const struct {
    const char *name, *summary;
    int (*run)(int argc, char **argv, struct error *err);
} subcommands[] = {
    {"pull", "Make built-in templates (as root)", template_pull},
    {"ls", "List templates and their releases", template_ls},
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
