#include "common/variables.h"

#include <string.h>

#include "lib/text.h"

#define MAX_DEPTH 16
#define MAX_RESULT_LENGTH ((size_t)MIB(1))

static const char *expand(struct buffer *out, const char *text, const json_t *variables, int depth);

/*
 * Expands the reference at `text`, which follows a dollar sign. Returns the text after the
 * reference, or NULL if there is no valid reference.
 */
static const char *substitute(struct buffer *out, const char *text, const json_t *variables,
                              int depth)
{
    bool braced = *text == '{';
    const char *name = text + braced, *end = name + strspn(name, LETTERS DIGITS "_");
    const char *value = json_string_value(json_object_getn(variables, name, end - name)) ?: "";
    AUTO_BUFFER struct buffer word = {0};

    if (end == name || strchr(DIGITS, *name))
        return NULL;
    const char *sign = end + (*end == ':');
    if (braced && depth < MAX_DEPTH && (*sign == '-' || *sign == '+') && strchr(end, '}')) {
        bool is_set =
            sign > end ? *value != '\0' : json_object_getn(variables, name, end - name) != NULL;
        bool takes_word = (*sign == '+') == is_set;

        end = expand(&word, sign + 1, variables, depth + 1);
        value = takes_word ? word.data ?: "" : value;
    } else if (braced && *end != '}') {
        return NULL;
    }
    if (out->length < MAX_RESULT_LENGTH)
        buffer_printf(out, "%s", value);
    return end + (braced && *end);
}

/* Expands to the end of `text`, or inside braces to the closing one. Returns where it stopped. */
static const char *expand(struct buffer *out, const char *text, const json_t *variables, int depth)
{
    while (*text && !(depth > 0 && *text == '}')) {
        const char *rest = *text == '$' ? substitute(out, text + 1, variables, depth) : NULL;

        if (!rest && text_after(text, "\\$"))
            text++;
        if (!rest)
            buffer_append(out, text, 1);
        text = rest ?: text + 1;
    }
    return text;
}

char *expand_variables(const char *text, const json_t *variables)
{
    struct buffer out = {0};

    if (!text)
        return NULL;
    expand(&out, text, variables, 0);
    return buffer_take_text(&out);
}
