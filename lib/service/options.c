#include "lib/service/options.h"

#include <getopt.h>
#include <string.h>

#include "lib/alloc.h"
#include "lib/buffer.h"
#include "lib/spelling.h"
#include "lib/text.h"

#define OPERAND 1
#define FIRST_LONG_ONLY 256

static void (*print_help)(const struct usage *, const struct option_row *) = options_print_help;

void usage_error(const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    AUTO_FREE char *message = xvasprintf(format, arguments);
    va_end(arguments);

    AUTO_FREE char *line = text_printable(message);
    fprintf(stderr, "%s: %s\n", program_invocation_short_name, line);
    exit(EXIT_USAGE);
}

void options_set_help(void (*print)(const struct usage *usage, const struct option_row *rows))
{
    print_help = print;
}

char *option_describe(const struct option_row *row)
{
    return row->if_empty ? xasprintf("%s; '' for %s", row->help, row->if_empty)
                         : xstrdup(row->help);
}

void options_print_help(const struct usage *usage, const struct option_row *rows)
{
    printf("Usage: %s\n\n%s\n\nOptions:\n", usage->synopsis, usage->summary);
    for (const struct option_row *row = rows; row->name; row++) {
        AUTO_FREE char *help = option_describe(row);
        char letter[8] = "", form[64];

        if (row->letter)
            FORMAT(letter, "-%c,", row->letter);
        printf("  %-3s %-26s %s\n", letter, FORMAT(form, "--%s %s", row->name, row->argument ?: ""),
               help);
    }
    printf("  -h, %-26s Show this help\n", "--help");
}

static int code_of(const struct option_row *rows, size_t index)
{
    return rows[index].letter ?: FIRST_LONG_ONLY + (int)index;
}

static struct option *make_getopt_table(const struct option_row *rows, struct buffer *letters)
{
    size_t count = 0;

    while (rows[count].name)
        count++;

    struct option *options = xcalloc(count + 2, sizeof(*options));
    buffer_printf(letters, "-:h");
    for (size_t i = 0; i < count; i++) {
        options[i] = (struct option){rows[i].name, !rows[i].flag, NULL, code_of(rows, i)};
        if (rows[i].letter)
            buffer_printf(letters, "%c%s", rows[i].letter, rows[i].flag ? "" : ":");
    }
    options[count] = (struct option){"help", no_argument, NULL, 'h'};
    return options;
}

static const struct option_row *find_by_code(const struct option_row *rows, int code)
{
    for (size_t i = 0; rows[i].name; i++)
        if (code_of(rows, i) == code)
            return &rows[i];
    return NULL;
}

static const struct option_row *find_by_alias(const struct option_row *rows, const char *argument)
{
    for (; rows->name; rows++)
        if (rows->aliases && text_is_one_of(argument, rows->aliases))
            return rows;
    return NULL;
}

/* Returns the name of the option that somebody who typed `name` probably meant, or NULL. */
static const char *suggest_option(const struct option_row *rows, const char *name)
{
    AUTO_LIST struct list names = {0};

    for (; rows->name; rows++) {
        if (text_equal(name, rows->synonym))
            return rows->name;
        list_add(&names, rows->name);
    }
    list_add(&names, "help");
    return spelling_suggest(name, list_array(&names));
}

/*
 * Refuses an argument such as --NAME or --NAME=VALUE unless NAME is a whole name. getopt would take
 * a prefix, and so read git's --all as --allow-ignored.
 */
static void check_long_option(const struct option_row *rows, const char *argument)
{
    AUTO_FREE char *option = xstrndup(argument, strcspn(argument, "="));
    const char *name = text_after(option, "--");

    if (!name || text_equal(argument, "--") || text_equal(name, "help"))
        return;
    for (const struct option_row *row = rows; row->name; row++)
        if (text_equal(name, row->name))
            return;

    const char *meant = suggest_option(rows, name);
    if (meant)
        usage_error("unknown option %s; did you mean --%s?", option, meant);
    usage_error("unknown option %s; see --help", option);
}

/* `argument` is the whole argument in which getopt has found an error. */
static _Noreturn void refuse_option(const struct option_row *rows, const char *argument)
{
    AUTO_FREE char *option = xstrndup(argument, strcspn(argument, "="));

    if (text_after(option, "--"))
        usage_error("%s takes no value; leave out %s", option, argument + strlen(option));

    const char *meant = suggest_option(rows, option + 1);
    if (meant)
        usage_error("unknown option %s; did you mean --%s?", option, meant);
    usage_error("unknown option -%c; see --help", optopt);
}

static void store(const struct option_row *row, struct list *given)
{
    for (size_t i = 0; i < given->count && row->value && !row->variable; i++)
        if (given->items[i] == row && !text_equal(*row->value, optarg))
            usage_error("--%s takes one value, but was given twice; leave one out", row->name);
    if (!row->flag && !*optarg && !row->if_empty && !row->variable)
        usage_error("--%s is empty; give it a value, or leave it out", row->name);
    list_add(given, row);
    if (row->flag)
        *row->flag = true;
    else if (row->value)
        *row->value = optarg;
    else if (row->values)
        list_add(row->values, optarg);
}

/* Returns text such as "a, b or c". The caller frees it. */
static char *join_choices(const char *const *words)
{
    struct buffer text = {0};

    for (; *words; words++)
        buffer_printf(&text, "%s%s", *words, !words[1] ? "" : words[2] ? ", " : " or ");
    return buffer_take_text(&text);
}

static void check_verb(const struct usage *usage, const char *verb, const struct list *given)
{
    if (!text_is_one_of(verb, usage->verbs)) {
        const char *meant = spelling_suggest(verb, usage->verbs);

        if (meant)
            usage_error("there is no command '%s'; did you mean %s?", verb, meant);
        usage_error("there is no command '%s'; usage: %s", verb, usage->synopsis);
    }
    for (size_t i = 0; i < given->count; i++) {
        const struct option_row *row = given->items[i];

        if (row->verbs && !text_is_one_of(verb, row->verbs)) {
            AUTO_FREE char *verbs = join_choices(row->verbs);

            usage_error("--%s is only for %s, so leave it out of %s", row->name, verbs, verb);
        }
    }
}

static void check_operands(const struct usage *usage, const struct list *operands,
                           const struct list *given)
{
    if ((int)operands->count < usage->min_operands)
        usage_error("too few arguments; usage: %s", usage->synopsis);
    if (usage->verbs)
        check_verb(usage, operands->count ? operands->items[0] : usage->verbs[0], given);
    if ((int)operands->count > usage->max_operands)
        usage_error("unexpected argument '%s'; usage: %s",
                    (char *)operands->items[usage->max_operands], usage->synopsis);
}

const char *const *options_parse(const struct usage *usage, const struct option_row *rows, int argc,
                                 char **argv)
{
    static struct list operands;
    AUTO_LIST struct list given = {0};
    AUTO_BUFFER struct buffer letters = {0};
    AUTO_FREE struct option *options = make_getopt_table(rows, &letters);

    while (optind < argc) {
        const char *argument = argv[optind];
        const struct option_row *row = find_by_alias(rows, argument);

        if (row) {
            store(row, &given);
            optind++;
            continue;
        }
        check_long_option(rows, argument);

        int code = getopt_long(argc, argv, letters.data, options, NULL);
        if (code == -1)
            break;
        if (code == 'h') {
            print_help(usage, rows);
            exit(EXIT_SUCCESS);
        }
        if (code == ':')
            usage_error("%s needs a value; see --help", argument);
        if (code == OPERAND) {
            list_add(&operands, optarg);
            if ((int)operands.count == usage->options_end_after)
                break;
        } else if ((row = find_by_code(rows, code))) {
            store(row, &given);
        } else {
            refuse_option(rows, argument);
        }
    }
    while (optind < argc)
        list_add(&operands, argv[optind++]);
    check_operands(usage, &operands, &given);
    return list_array(&operands);
}
