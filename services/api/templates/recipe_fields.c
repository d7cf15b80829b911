#include "services/api/templates/recipe_fields.h"

#include "services/api/templates/build_contexts.h"

#define MAX_WORDS 1024

int recipe_check_word(const struct input *input, const char *name, enum presence presence,
                      struct error *err)
{
    const char *text = NULL;

    TRY(input_text(input, name, presence, MAX_WORD_LENGTH, &text, err));
    return text && !*text ? input_refuse(input, name, err, "must not be empty") : 0;
}

int recipe_check_flag(const struct input *input, const char *name, struct error *err)
{
    return input_boolean(input, name, &(bool){false}, err);
}

int recipe_check_words(const struct input *input, const char *name, struct error *err)
{
    struct input words;
    const char *word;

    TRY(input_items(input, name, MAX_WORDS, &words, err));
    for (int i = 0; i < input_count(&words); i++)
        TRY(input_text(&words, DECIMAL(i), FIELD_REQUIRED, MAX_COMMAND_LENGTH, &word, err));
    return input_count(&words) ? recipe_check_word(&words, "0", FIELD_REQUIRED, err)
                               : input_refuse(input, name, err, "must not be empty");
}

int recipe_check_command(const struct input *input, const char *name, enum presence presence,
                         struct error *err)
{
    const char *text;

    return json_is_array(input_get(input, name))
               ? recipe_check_words(input, name, err)
               : input_text(input, name, presence, MAX_COMMAND_LENGTH, &text, err);
}

int recipe_check_context(const struct input *input, const char *name, struct error *err)
{
    const char *hash;
    bool found;

    TRY(input_text(input, name, FIELD_REQUIRED, MAX_WORD_LENGTH, &hash, err));
    TRY(context_exists(input->request, hash, &found, err));
    return found ? 0
                 : input_refuse(input, name, err,
                                "names no context; PUT /v1/build-contexts/HASH first");
}

int recipe_check_stage(const struct input *input, int stage_count, struct error *err)
{
    int64_t index = -1;

    TRY(input_integer(input, "stage", FIELD_OPTIONAL, 0, INT32_MAX, &index, err));
    return index < stage_count ? 0 : input_refuse(input, "stage", err, "must be an earlier stage");
}

int recipe_check_one_of(const struct input *input, const char *name, const char *const *fields,
                        struct error *err)
{
    AUTO_BUFFER struct buffer names = {0};
    struct input object;
    int count = 0;

    TRY(input_object(input, name, &object, err));
    for (const char *const *field = fields; *field; field++) {
        count += input_get(&object, *field) != NULL;
        buffer_printf(&names, "%s%s", field == fields ? "" : field[1] ? ", " : " and ", *field);
    }
    return count == 1 ? 0 : input_refuse(input, name, err, "must have one of %s", names.data);
}
