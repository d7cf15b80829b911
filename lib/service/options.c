#include "lib/service/options.h"

#include <getopt.h>

#include "lib/alloc.h"
#include "lib/buffer.h"
#include "lib/text.h"

#define OPERAND 1
#define FIRST_LONG_ONLY 256

void usage_error(const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    AUTO_FREE char *message = xvasprintf(format, arguments);
    va_end(arguments);
    fprintf(stderr, "%s: %s\n", program_invocation_short_name, message);
    exit(EXIT_USAGE);
}

static _Noreturn void print_help(const struct usage *usage, const struct option_row *rows)
{
    printf("Usage: %s\n\n%s\n\nOptions:\n", usage->synopsis, usage->summary);
    for (const struct option_row *row = rows; row->name; row++) {
        char letter[8] = "", form[64];

        if (row->letter)
            FORMAT(letter, "-%c,", row->letter);
        printf("  %-3s %-26s %s\n", letter, FORMAT(form, "--%s %s", row->name, row->argument ?: ""),
               row->help);
    }
    printf("  -h, %-26s Show this help\n", "--help");
    exit(EXIT_SUCCESS);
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

static void store(const struct option_row *rows, int code)
{
    size_t index = 0;

    while (code_of(rows, index) != code)
        index++;
    if (rows[index].flag)
        *rows[index].flag = true;
    else if (rows[index].value)
        *rows[index].value = optarg;
    else
        list_add(rows[index].values, optarg);
}

const char *const *options_parse(const struct usage *usage, const struct option_row *rows, int argc,
                                 char **argv)
{
    static struct list operands;
    AUTO_BUFFER struct buffer letters = {0};
    AUTO_FREE struct option *options = make_getopt_table(rows, &letters);

    for (int code; (code = getopt_long(argc, argv, letters.data, options, NULL)) != -1;) {
        if (code == 'h')
            print_help(usage, rows);
        if (code == ':')
            usage_error("%s needs a value", argv[optind - 1]);
        if (code == '?')
            usage_error("unknown option %s; see --help", argv[optind - 1]);
        if (code != OPERAND) {
            store(rows, code);
            continue;
        }
        list_add(&operands, optarg);
        if ((int)operands.count == usage->options_end_after)
            break;
    }
    while (optind < argc)
        list_add(&operands, argv[optind++]);
    if ((int)operands.count < usage->min_operands || (int)operands.count > usage->max_operands)
        usage_error("usage: %s", usage->synopsis);
    return list_array(&operands);
}
