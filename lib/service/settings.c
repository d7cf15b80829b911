#include "lib/service/settings.h"

#include <ctype.h>
#include <string.h>

#include "lib/alloc.h"
#include "lib/clock.h"
#include "lib/net/cidr.h"
#include "lib/net/socket.h"
#include "lib/os/file.h"
#include "lib/text.h"

static const char *overrides[SETTING_COUNT];
static char *owned_overrides[SETTING_COUNT], *file_values[SETTING_COUNT];

static int parse_size(const char *text, int64_t *bytes)
{
    static const char units[] = "KMGT";
    char *end;
    double count = strtod(text, &end);
    const char *unit = *end ? strchr(units, toupper(*end)) : NULL;

    if (!unit || !(count > 0 && count < 1e6) ||
        (end[1] && strcasecmp(end + 1, "B") != 0 && strcasecmp(end + 1, "iB") != 0))
        return -EINVAL;
    *bytes = (int64_t)(count * (double)(KIB(1) << 10 * (unit - units)));
    return *bytes > 0 ? 0 : -EINVAL;
}

static bool is_integer(const struct setting_row *row, const char *value)
{
    return text_to_integer(value, row->minimum, row->maximum, &(int64_t){0});
}

static bool is_size(const struct setting_row *row UNUSED, const char *value)
{
    return parse_size(value, &(int64_t){0}) == 0;
}

static bool is_duration(const struct setting_row *row UNUSED, const char *value)
{
    return duration_parse(value, &(int64_t){0}) == 0;
}

static bool is_ratio(const struct setting_row *row UNUSED, const char *value)
{
    char *end;
    double ratio = strtod(value, &end);

    return !*end && ratio > 0 && ratio <= 1000;
}

static bool is_name(const struct setting_row *row UNUSED, const char *value)
{
    return text_is_name(value) && strlen(value) < 64 && !text_equal(value, "cluster");
}

static bool is_domain(const struct setting_row *row UNUSED, const char *value)
{
    return text_made_of(value, LETTERS DIGITS "-.", 253) && value[0] != '.' && !strstr(value, "..");
}

static bool is_node_key(const struct setting_row *row UNUSED, const char *value)
{
    return text_made_of(value, HEX_DIGITS, 128) && strlen(value) == 128;
}

static bool is_choice(const struct setting_row *row, const char *value)
{
    AUTO_FREE char *choices = xasprintf("|%s|", row->argument);
    AUTO_FREE char *wanted = xasprintf("|%s|", value);

    return !strchr(value, '|') && strstr(choices, wanted);
}

static bool is_address(const struct setting_row *row UNUSED, const char *value)
{
    return address_parse(&(struct address){0}, value, 0, &(struct error){0}) == 0;
}

static bool is_cidrs(const struct setting_row *row UNUSED, const char *value)
{
    return cidr_parse_list(value, &(struct cidr_list){0});
}

#define AS_TEXT(name) .argument = (name)
#define AS_SECRET(name) .argument = (name), .secret = true
#define AS_NODE_KEY AS_SECRET("KEY"), .accepts = is_node_key, .expected = "128 hex digits"
#define AS_INTEGER(low, high) \
    .argument = "N", .accepts = is_integer, .minimum = (low), .maximum = (high), \
    .expected = "a whole number from " #low " to " #high
#define AS_SIZE .argument = "SIZE", .accepts = is_size, .expected = "a size such as 512M or 20G"
#define AS_DURATION \
    .argument = "TIME", .accepts = is_duration, .expected = "a duration such as 30s or 5m"
#define AS_RATIO \
    .argument = "RATIO", .accepts = is_ratio, .expected = "a positive number such as 1.5"
#define AS_NAME .argument = "NAME", .accepts = is_name, .expected = "letters, digits, - and _"
#define AS_DOMAIN .argument = "NAME", .accepts = is_domain, .expected = "a name such as example.com"
#define AS_ENDPOINT \
    .argument = "ADDRESS[:PORT]", .accepts = is_address, \
    .expected = "an IP address with an optional port"
#define AS_CIDRS \
    .argument = "CIDR,...", .accepts = is_cidrs, \
    .expected = "IPv4 ranges such as 10.1.0.0/16,192.168.0.7"
#define AS_CHOICE(choices) \
    .argument = (choices), .accepts = is_choice, .expected = "one of " choices

const struct setting_row setting_rows[] = {
#define SETTING(name, flag_, kind, default_value_, programs_, help_) \
    {.variable = "BERTH_" #name, \
     .flag = (flag_), \
     kind, \
     .default_value = (default_value_), \
     .programs = (programs_), \
     .help = (help_)},
#include "lib/service/settings.def"
#undef SETTING
};

static _Noreturn void reject(enum setting setting)
{
    const struct setting_row *row = &setting_rows[setting];

    usage_error("--%s (%s) must be %s, not '%s'", row->flag, row->variable, row->expected,
                row->secret ? "..." : setting_text(setting));
}

static void check(enum setting setting)
{
    const struct setting_row *row = &setting_rows[setting];
    const char *value = setting_given(setting);

    if (value && row->accepts && !row->accepts(row, value))
        reject(setting);
}

static bool has_option(const struct option_row *rows, const char *name)
{
    while (rows && rows->name && !text_equal(rows->name, name))
        rows++;
    return rows && rows->name;
}

const char *const *settings_parse(enum program programs, const struct usage *usage,
                                  const struct option_row *rows, int argc, char **argv)
{
    AUTO_OWNING_LIST struct list helps = {0};
    size_t count = 0;

    while (rows && rows[count].name)
        count++;

    AUTO_FREE struct option_row *all = xcalloc(count + SETTING_COUNT + 1, sizeof(*all));
    for (size_t i = 0; i < count; i++)
        all[i] = rows[i];
    for (enum setting setting = 0; setting < SETTING_COUNT; setting++) {
        const struct setting_row *row = &setting_rows[setting];

        if (!(row->programs & programs) || has_option(rows, row->flag))
            continue;
        list_add_format(&helps, "%s [%s%s%s]", row->help, row->variable,
                        row->default_value ? "=" : "", row->default_value ?: "");
        all[count++] = (struct option_row){row->flag, .argument = row->argument,
                                           .help = helps.items[helps.count - 1],
                                           .value = &overrides[setting], .variable = row->variable};
    }

    const char *const *operands = options_parse(usage, all, argc, argv);
    const char *file = setting_given(SETTING_SETTINGS);
    struct error err;
    if (file && setting_rows[SETTING_SETTINGS].programs & programs && settings_load(file, &err) < 0)
        usage_error("--settings: %s", err.message);
    for (enum setting setting = 0; setting < SETTING_COUNT; setting++)
        if (setting_rows[setting].programs & programs)
            check(setting);
    return operands;
}

void setting_override(enum setting setting, const char *value)
{
    overrides[setting] = value;
}

void setting_take(enum setting setting, char *value)
{
    free(owned_overrides[setting]);
    overrides[setting] = owned_overrides[setting] = value;
}

static int load_line(char *line, struct error *err)
{
    line += strspn(line, " \t");
    for (size_t end = strlen(line); end > 0 && isspace((unsigned char)line[end - 1]);)
        line[--end] = '\0';
    if (!*line || *line == '#')
        return 0;

    const char *variable = strsep(&line, "=");
    if (!line || !text_after(variable, "BERTH_"))
        return fail(err, EINVAL, "expected BERTH_NAME=VALUE");
    for (enum setting setting = 0; setting < SETTING_COUNT; setting++) {
        const struct setting_row *row = &setting_rows[setting];

        if (!text_equal(row->variable, variable))
            continue;
        if (*line && row->accepts && !row->accepts(row, line))
            return fail(err, EINVAL, "%s must be %s", variable, row->expected);
        free(file_values[setting]);
        file_values[setting] = xstrdup(line);
    }
    return 0;
}

int settings_load(const char *path, struct error *err)
{
    static const char byte_order_mark[] = "\uFEFF";
    AUTO_BUFFER struct buffer text = {0};
    int number = 1;

    TRY(file_read(path, MIB(1), &text, err));
    if (text_after(text.data, byte_order_mark))
        buffer_consume(&text, strlen(byte_order_mark));
    for (char *rest = text.data, *line; (line = strsep(&rest, "\n")); number++)
        if (load_line(line, err) < 0)
            return fail_context(err, "%s, line %d", path, number);
    return 0;
}

int settings_write(struct buffer *out, enum program programs, struct error *err)
{
    for (enum setting setting = 0; setting < SETTING_COUNT; setting++) {
        const struct setting_row *row = &setting_rows[setting];
        const char *value = setting_given(setting);

        if (!value || !(row->programs & programs) ||
            !(row->secret || row->programs & (PROGRAM_INIT | PROGRAM_INVITE)))
            continue;
        if (strpbrk(value, "\r\n"))
            return fail(err, EINVAL, "--%s must be one line", row->flag);
        buffer_printf(out, "%s=%s\n", row->variable, value);
    }
    return 0;
}

const char *setting_flag(enum setting setting)
{
    return overrides[setting];
}

const char *setting_given(enum setting setting)
{
    const char *value = overrides[setting] ?: getenv(setting_rows[setting].variable);

    if (!value || !*value)
        value = file_values[setting];
    return value && *value ? value : NULL;
}

const char *setting_text(enum setting setting)
{
    return setting_given(setting) ?: setting_rows[setting].default_value;
}

const char *setting_required(enum setting setting)
{
    const char *value = setting_text(setting);

    if (!value)
        usage_error("set --%s or %s", setting_rows[setting].flag, setting_rows[setting].variable);
    return value;
}

int64_t setting_integer(enum setting setting)
{
    return strtoll(setting_required(setting), NULL, 10);
}

int64_t setting_bytes(enum setting setting)
{
    int64_t bytes;

    if (parse_size(setting_required(setting), &bytes) < 0)
        reject(setting);
    return bytes;
}

int64_t setting_milliseconds(enum setting setting)
{
    int64_t milliseconds;

    if (duration_parse(setting_required(setting), &milliseconds) < 0)
        reject(setting);
    return milliseconds;
}

double setting_ratio(enum setting setting)
{
    return strtod(setting_required(setting), NULL);
}
