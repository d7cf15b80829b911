/* Generates the reference pages in docs/. Run it as `reference events` or `reference settings`. */
#include "lib/list.h"
#include "lib/service/settings.h"
#include "lib/text.h"
#include "schemas/events.h"

#define GENERATED "<!-- Written by `cmake --build build --target docs` from %s. -->\n\n"

static const char *const kind_names[] = {
    [FIELD_TEXT] = "text",   [FIELD_INT] = "integer",    [FIELD_BOOL] = "boolean",
    [FIELD_BYTES] = "bytes", [FIELD_JSON] = "JSON text", [FIELD_TEXTS] = "list of text",
    [FIELD_ONE] = "",        [FIELD_MANY] = "list of ",  [FIELD_ENUM] = "text",
};

static void add_once(struct list *records, const struct record_type *type)
{
    for (size_t i = 0; i < records->count; i++)
        if (records->items[i] == type)
            return;
    list_add(records, type);
}

static void print_record(struct list *records, const struct record_type *type)
{
    printf("\n### %s\n\n%s\n", type->name, type->doc);
    if (type->fields->name)
        printf("\n| Field | Kind | Meaning |\n|---|---|---|\n");
    for (const struct field *field = type->fields; field->name; field++) {
        printf("| `%s`%s | %s", field->name, field->flags & REQUIRED ? "" : "?",
               kind_names[field->kind]);
        if (field->inner) {
            printf("[%1$s](#%1$s)", field->inner()->name);
            add_once(records, field->inner());
        }
        printf(" | %s%s |\n", field->doc, field->flags & PRIVATE ? " (omitted from JSON)" : "");
    }
}

static void print_events(void)
{
    AUTO_LIST struct list records = {0};

    printf("# Events\n\n" GENERATED "An event is a msgpack map on the subject "
           "`berth.<scope>.<entity>.<id>.<event>`, where the scope is\n"
           "`cluster` or a node's id. JetStream stores the events marked as kept, for the time set "
           "by\n"
           "`--keep-records` and up to 512 MiB. `berth events` and `GET /v1/events` show an\n"
           "organization's own events as JSON.\n\n"
           "| Event | Body | Kept | Meaning |\n|---|---|---|---|\n",
           "schemas/");
    add_once(&records, TYPE(envelope));
    for (const struct event_type *event = event_types; event < event_types + EVENT_KIND_COUNT;
         event++) {
        printf("| `%1$s.%2$s` | [%3$s](#%3$s) | %4$s | %5$s |\n", event->entity, event->name,
               event->body()->name, event->history == EVENT_PERSISTENT ? "yes" : "", event->doc);
        add_once(&records, event->body());
    }
    printf("\n## Records\n\nA field marked ? is left out when it is empty, zero or false. Readers "
           "skip fields that they do not\nknow.\n");
    for (size_t i = 0; i < records.count; i++)
        print_record(&records, records.items[i]);
}

static void print_setting(const struct setting_row *row)
{
    printf("| `--%s ", row->flag);
    for (const char *at = row->argument; *at; at++)
        printf(*at == '|' ? "\\%c" : "%c", *at);
    printf("` | `%s` | %s | %s |\n", row->variable, row->default_value ?: "", row->help);
}

static void print_settings(void)
{
    static const struct {
        const char *title;
        enum program programs;
    } sections[] = {
        {"Settings of `berth up`", PROGRAM_UP},
        {"Settings of clients", PROGRAM_CLIENT},
        {"Settings of individual services and of `berth cluster`", ~0U},
    };
    enum program printed = 0;

    printf("# Settings\n\n" GENERATED
           "Each setting can be given as a flag or as an environment variable. The flag takes\n"
           "precedence. Pass secrets as variables, because `ps` shows flags. A program's `--help`\n"
           "lists the settings that it reads.\n",
           "lib/service/settings.def");
    for (size_t i = 0; i < COUNT(sections); printed |= sections[i++].programs) {
        printf("\n## %s\n\n| Flag | Variable | Default | Meaning |\n|---|---|---|---|\n",
               sections[i].title);
        for (const struct setting_row *row = setting_rows; row < setting_rows + SETTING_COUNT;
             row++)
            if (row->programs & sections[i].programs && !(row->programs & printed))
                print_setting(row);
    }
}

int main(int argc, char **argv)
{
    if (argc == 2 && text_equal(argv[1], "events"))
        print_events();
    else if (argc == 2 && text_equal(argv[1], "settings"))
        print_settings();
    else
        usage_error("usage: reference events|settings");
    return EXIT_SUCCESS;
}
