/* `berth hosts`: keeps the organization's named lists of hosts. */
#include <string.h>

#include "cli/client/client.h"
#include "cli/client/network.h"
#include "cli/client/table.h"
#include "cli/client/text_file.h"
#include "cli/commands.h"
#include "common/network/host_pattern.h"
#include "lib/alloc.h"

#define NO_BREAK_SPACE "\u00a0"
/* A spreadsheet may put quotes around a cell. */
#define PADDING BLANKS "\""

/* Removes the padding around an entry, in place. */
static char *trim(char *entry)
{
    for (char *space; (space = strstr(entry, NO_BREAK_SPACE));)
        memset(space, ' ', strlen(NO_BREAK_SPACE));
    entry += strspn(entry, PADDING);
    for (size_t length = strlen(entry); length > 0 && strchr(PADDING, entry[length - 1]);)
        entry[--length] = '\0';
    return entry;
}

/* Spaces do not separate entries, or each word of a stray remark would be allowed as a host. */
static int read_line(char *line, struct list *entries, struct error *err)
{
    line[strcspn(line, "#")] = '\0';
    for (char *cell; (cell = strsep(&line, ",;"));) {
        const char *entry = trim(cell);

        if (!*entry)
            continue;
        TRY(*entry == '@' ? host_list_check_name(entry + 1, err)
                          : host_pattern_parse(entry, &(struct host_pattern){0}, err));
        list_add(entries, xstrdup(entry));
    }
    return 0;
}

static int read_file(const char *path, struct list *entries, struct error *err)
{
    AUTO_OWNING_LIST struct list lines = {0};
    size_t count = entries->count;

    path = text_equal(path, "-") ? "/dev/stdin" : path;
    TRY(text_file_read_lines(path, &lines, err));
    for (size_t i = 0; i < lines.count; i++)
        if (read_line(lines.items[i], entries, err) < 0)
            return fail_context(err, "%s, line %zu", path, i + 1);
    return entries->count > count ? 0 : fail(err, EINVAL, "%s has no hosts", path);
}

static int set_list(const char *name, const char *const *given, const struct list *files,
                    struct error *err)
{
    AUTO_OWNING_LIST struct list entries = {0};
    AUTO_OWNING_LIST struct list hosts = {0};

    if (!*given && files->count == 0)
        usage_error("give the hosts of %s, or --file", name);
    list_add_copies(&entries, given);
    for (size_t i = 0; i < files->count; i++)
        TRY(read_file(files->items[i], &entries, err));
    TRY(hosts_resolve(list_array(&entries), "", &hosts, err));

    json_t *array = json_array();
    for (size_t i = 0; i < hosts.count; i++)
        json_array_append_new(array, json_string(hosts.items[i]));
    return client_call_on("PUT", HOST_LISTS_PATH, name, json_pack("{s:o}", "hosts", array), err);
}

static int show_list(const char *name, bool as_json, struct error *err)
{
    json_auto_t *list = NULL;

    TRY(client_call(
        (struct api_request){"GET", API_PATH(HOST_LISTS_PATH "/%s", name), .reply = &list}, err));
    if (as_json) {
        print_json(list);
        return 0;
    }

    const json_t *hosts = json_object_get(list, "hosts");
    for (size_t i = 0; i < json_array_size(hosts); i++)
        puts(json_string_value(json_array_get(hosts, i)));
    return 0;
}

static int list_lists(bool as_json, struct error *err)
{
    static const struct column columns[] = {
        {"NAME", "name"}, {"HOSTS", "count"}, {"UPDATED", "updated_at"}, {0}};
    json_auto_t *lists = NULL;

    TRY(client_list(HOST_LISTS_PATH, &lists, err));
    for (size_t i = 0; i < json_array_size(lists) && !as_json; i++) {
        json_t *list = json_array_get(lists, i);
        size_t count = json_array_size(json_object_get(list, "hosts"));

        json_object_set_new(list, "count", json_integer((json_int_t)count));
    }
    table_print(columns, lists, as_json);
    return 0;
}

int command_hosts(struct invocation *invocation, struct error *err)
{
    const struct usage usage = {
        "berth hosts set NAME [HOST...] [--file FILE] | show NAME | ls | rm NAME",
        "Keeps named lists of hosts for your organization, as in berth run --allow @NAME.\n"
        "set replaces a list's hosts. Existing sandboxes keep the hosts that they were given.",
        .min_operands = 1, .max_operands = UNLIMITED_OPERANDS,
        .verbs = TEXTS("ls", "set", "show", "rm")};
    AUTO_LIST struct list files = {0};
    bool as_json = false;
    const struct option_row options[] = {
        {"file", 'f', "FILE", "Read hosts from this file, one on each line; - is standard input",
         .values = &files, .verbs = TEXTS("set")},
        JSON_OPTION_FOR(as_json, "show", "ls"),
        {0},
    };
    const char *const *operands = command_parse(invocation, &usage, options);
    const char *name = text_after(operands[1], "@") ?: operands[1];
    bool sets = text_equal(operands[0], "set") && name;
    bool shows = operands_match(operands, "show", 2), lists = operands_match(operands, "ls", 1);

    if (!sets && !shows && !lists && !operands_match(operands, "rm", 2))
        usage_error("wrong number of arguments; usage: %s", usage.synopsis);
    if (lists)
        return list_lists(as_json, err);
    if (host_list_check_name(name, err) < 0)
        usage_error("%s", err->message);
    if (sets)
        return set_list(name, operands + 2, &files, err);
    return shows ? show_list(name, as_json, err)
                 : client_call_on("DELETE", HOST_LISTS_PATH, name, NULL, err);
}
