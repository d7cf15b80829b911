#include "cli/templates/dockerfile/dockerfile.h"

#include <ctype.h>
#include <string.h>

#include "cli/templates/base.h"
#include "cli/templates/dockerfile/instructions.h"
#include "cli/templates/dockerfile/run.h"
#include "common/dockerfile_words.h"
#include "lib/alloc.h"
#include "lib/text.h"

/* Sandboxes run on x86-64 alone. */
#define ARCHITECTURE "amd64"
#define PLATFORM "linux/" ARCHITECTURE
/* This limits the depth of recursion. The API accepts fewer stages than this in one recipe. */
#define MAX_SECTIONS 256

/* The instructions from one FROM to the next. Only those that the target needs are translated. */
struct section {
    const struct instruction *from;
    size_t first, end; /* the indexes of the instructions after FROM */
    const char *name;  /* NULL if it has none */
    char *base;        /* expanded */
    struct section *parent;
    struct dockerfile triggers; /* those of its base, if that is an image */

    struct stage stage;
    size_t index; /* in the recipe's stages */
};

struct plan {
    struct translation translation;
    struct list sections;
    struct section *root; /* the one that the target descends from, or the target itself */
    json_t *stages;       /* the recipe's, each after those that it needs */
    json_t *images;       /* the index in `stages` of each image or template that is copied from */
    bool has_location;    /* the error already names its line */
};

static int translate_section(struct plan *plan, struct section *section, struct error *err);

static void plan_done(struct plan *plan)
{
    for (size_t i = 0; i < plan->sections.count; i++) {
        struct section *section = plan->sections.items[i];

        free(section->base);
        dockerfile_done(&section->triggers);
        stage_done(&section->stage);
    }
    list_done_owning(&plan->sections);
    dockerfile_done(&plan->translation.file);
    json_decref(plan->translation.global_arguments);
    json_decref(plan->translation.used_arguments);
    json_decref(plan->translation.used_secrets);
    json_decref(plan->stages);
    json_decref(plan->images);
}

static int locate(struct plan *plan, const struct instruction *instruction, struct error *err)
{
    if (plan->has_location)
        return failed(err);
    plan->has_location = true;
    return fail_context(err, "%s, line %zu: %s%s", plan->translation.options->path,
                        instruction->line, instruction->is_trigger ? "ONBUILD " : "",
                        instruction->keyword);
}

/* Of several with one name, the last counts. */
static struct section *find_section(const struct plan *plan, const char *name)
{
    for (size_t i = plan->sections.count; i-- > 0;) {
        struct section *section = plan->sections.items[i];

        if (section->name && strcasecmp(section->name, name) == 0)
            return section;
    }
    return NULL;
}

static int expand_global(const struct plan *plan, const char *word, char **result,
                         struct error *err)
{
    return word_expand(word, plan->translation.file.escape, plan->translation.global_arguments,
                       result, err);
}

/* Notes the names that an ARG declares, and sets them if it comes before the first FROM. */
static int read_arg(struct plan *plan, const struct instruction *instruction, struct error *err)
{
    struct translation *translation = &plan->translation;

    for (size_t i = 0; instruction_word(instruction, i); i++) {
        AUTO_FREE char *declaration = xstrdup(instruction_word(instruction, i));
        char *word = declaration;
        const char *name = strsep(&word, "=");
        AUTO_FREE char *value = xstrdup(json_get_text(translation->options->arguments, name));

        if (!*name)
            return fail(err, EINVAL, "a name is missing");
        json_object_set_new(translation->used_arguments, name, json_true());
        if (plan->sections.count)
            continue;
        if (!value && word)
            TRY(expand_global(plan, word, &value, err));
        if (value)
            json_object_set_new(translation->global_arguments, name, json_text(value));
    }
    return 0;
}

static int read_from(struct plan *plan, size_t index, struct error *err)
{
    const struct instruction *from = plan->translation.file.instructions.items[index];
    const char *as = instruction_word(from, 1), *name = instruction_word(from, 2);
    AUTO_FREE char *base = NULL;

    if (as && (!name || strcasecmp(as, "AS") != 0))
        return fail(err, EINVAL, "expected BASE, or BASE AS NAME");
    if (name && (!strchr(LETTERS, *name) || !text_made_of(name, LETTERS DIGITS "-_.", 256)))
        return fail(err, EINVAL, "'%s' is not a valid name for a stage", name);
    if (plan->sections.count == MAX_SECTIONS)
        return fail(err, EINVAL, "there may be at most %d stages", MAX_SECTIONS);
    TRY(expand_global(plan, instruction_word(from, 0), &base, err));
    if (!*base)
        return fail(err, EINVAL, "%s is empty", instruction_word(from, 0));

    struct section *section = NEW(struct section);
    *section = (struct section){from, index + 1, .name = name, .parent = find_section(plan, base)};
    section->base = TAKE(base);
    list_add(&plan->sections, section);
    return 0;
}

static int split_into_sections(struct plan *plan, struct error *err)
{
    const struct list *instructions = &plan->translation.file.instructions;

    for (size_t i = 0; i < instructions->count; i++) {
        const struct instruction *instruction = instructions->items[i];
        bool is_arg = text_equal(instruction->keyword, "ARG");
        int result = 0;

        if (text_equal(instruction->keyword, "FROM"))
            result = read_from(plan, i, err);
        else if (!plan->sections.count && (!is_arg || instruction->is_trigger))
            result = fail(err, EINVAL, "FROM must come first");
        else if (is_arg)
            result = read_arg(plan, instruction, err);
        if (result < 0)
            return locate(plan, instruction, err);
        if (plan->sections.count)
            ((struct section *)plan->sections.items[plan->sections.count - 1])->end = i + 1;
    }
    if (!plan->sections.count)
        return fail(err, EINVAL, "%s has no FROM", plan->translation.options->path);
    return 0;
}

/* An image or a template that is copied from is a stage without steps. */
static int add_image(struct plan *plan, const char *name, struct error *err)
{
    json_t *from;

    if (json_object_get(plan->images, name))
        return 0;
    TRY(base_resolve(name, plan->translation.options->context->directory, &from, err));
    json_object_set_new(plan->images, name,
                        json_integer((json_int_t)json_array_size(plan->stages)));
    json_array_append_new(plan->stages, json_pack("{s:o}", "from", from));
    return 0;
}

/* Puts what `name` means into the recipe, and into the sources of the section's stage. */
static int add_source(struct plan *plan, struct section *section, const char *name,
                      struct error *err)
{
    int64_t number;

    if (!name || !*name)
        return 0;
    if (strchr(name, '$'))
        return fail(err, EINVAL, "from cannot have a variable; use FROM %s AS NAME", name);

    struct section *source = find_section(plan, name);
    if (text_to_integer(name, INT64_MIN, INT64_MAX, &number)) {
        if (number < 0 || (size_t)number >= plan->sections.count)
            return fail(err, EINVAL, "there is no stage %s", name);
        source = plan->sections.items[number];
    }
    if (!source) {
        TRY(add_image(plan, name, err));
        json_object_set(section->stage.sources, name, json_object_get(plan->images, name));
        return 0;
    }
    if (source->first >= section->first)
        return fail(err, EINVAL, "the stage %s must come before the one that uses it", name);
    TRY(translate_section(plan, source, err));
    json_object_set_new(section->stage.sources, name, json_integer((json_int_t)source->index));
    return 0;
}

static int translate_instruction(struct plan *plan, struct section *section,
                                 const struct instruction *instruction, struct error *err)
{
    const json_t *mount;
    size_t i;

    TRY(add_source(plan, section, instruction_flag(instruction, "from"), err));
    json_array_foreach (json_object_get(instruction->flags, "mount"), i, mount) {
        json_auto_t *options = run_mount_options(json_string_value(mount));

        TRY(add_source(plan, section, json_get_text(options, "from"), err));
    }
    section->stage.instruction = instruction;
    return instruction_translate(&section->stage, err);
}

/* Adds to a section either its own instructions, or the ONBUILD triggers of its parent. */
static int translate_instructions(struct plan *plan, struct section *section,
                                  const struct section *owner, struct error *err)
{
    for (size_t i = owner->first; i < owner->end; i++) {
        const struct instruction *instruction = plan->translation.file.instructions.items[i];

        if (instruction->is_trigger == (owner != section) &&
            translate_instruction(plan, section, instruction, err) < 0)
            return locate(plan, instruction, err);
    }
    return 0;
}

static int resolve_base(struct plan *plan, struct section *section, json_t **from,
                        struct error *err)
{
    const struct dockerfile_options *options = plan->translation.options;
    AUTO_FREE char *platform = NULL;

    TRY(expand_global(plan, instruction_flag(section->from, "platform") ?: PLATFORM, &platform,
                      err));
    if (!text_is_one_of_ignoring_case(
            text_after(platform, "linux/") ?: platform,
            TEXTS("linux", ARCHITECTURE, (ARCHITECTURE "/v1"), "x86_64", "x86-64")))
        return fail(err, EINVAL, "sandboxes run " PLATFORM ", and not '%s'", platform);
    if (section->parent) {
        TRY(translate_section(plan, section->parent, err));
        *from = json_pack("{s:I}", "stage", (json_int_t)section->parent->index);
    } else if (section == plan->root && options->base) {
        *from = json_copy(options->base);
    } else {
        TRY(base_resolve(section->base, options->context->directory, from, err));
    }
    return 0;
}

/* Adds the triggers that the section's image is known to have, and says so in its `from`. */
static int translate_image_triggers(struct plan *plan, struct section *section, json_t *from,
                                    struct error *err)
{
    const char *image = json_get_text(from, "image") ?: json_get_text(from, "archive");
    json_t *triggers = json_object_get(plan->translation.options->triggers, image ?: "");
    const struct list *instructions = &section->triggers.instructions;

    if (json_array_size(triggers) == 0)
        return 0;
    json_object_set(from, "triggers", triggers);
    if (dockerfile_parse_triggers(&section->triggers, triggers, section->from->line, err) < 0)
        return locate(plan, section->from, err);
    for (size_t i = 0; i < instructions->count; i++) {
        const struct instruction *instruction = instructions->items[i];

        if (translate_instruction(plan, section, instruction, err) < 0)
            return locate(plan, instruction, err);
    }
    return 0;
}

/* A section needs only earlier ones, so the recursion ends. */
static int translate_section(struct plan *plan, struct section *section, struct error *err)
{
    json_auto_t *from = NULL;

    if (section->stage.steps)
        return 0;
    if (resolve_base(plan, section, &from, err) < 0)
        return locate(plan, section->from, err);
    stage_init(&section->stage, &plan->translation,
               section->parent ? &section->parent->stage : NULL);
    if (section->parent)
        TRY(translate_instructions(plan, section, section->parent, err));
    else
        TRY(translate_image_triggers(plan, section, from, err));
    TRY(translate_instructions(plan, section, section, err));
    section->index = json_array_size(plan->stages);
    json_array_append_new(plan->stages, json_pack("{s:O,s:O,s:s*}", "from", from, "steps",
                                                  section->stage.steps, "name", section->name));
    return 0;
}

/* Returns a new string. Stages are not known yet, as their FROM lines may need this. */
static json_t *target_name(const struct translation *translation)
{
    const char *name = NULL;

    if (translation->options->target)
        return json_text(translation->options->target);
    for (size_t i = 0; i < translation->file.instructions.count; i++) {
        const struct instruction *instruction = translation->file.instructions.items[i];

        if (text_equal(instruction->keyword, "FROM"))
            name = instruction_word(instruction, 2);
    }

    AUTO_FREE char *copy = xstrdup(name ?: "default");
    return json_text(change_case(copy, tolower));
}

/* Returns a new object of the arguments that are set without an ARG's default. */
static json_t *platform_arguments(const struct translation *translation)
{
    json_t *arguments = json_pack("{s:o}", "TARGETSTAGE", target_name(translation));
    const char *const parts[][2] = {{"PLATFORM", PLATFORM},
                                    {"OS", "linux"},
                                    {"OSVERSION", ""},
                                    {"ARCH", ARCHITECTURE},
                                    {"VARIANT", ""}};
    char name[32];

    for (size_t i = 0; i < COUNT(parts); i++)
        for (const char *const *side = TEXTS("BUILD", "TARGET"); *side; side++)
            json_object_set_new(arguments, FORMAT(name, "%s%s", *side, parts[i][0]),
                                json_string(parts[i][1]));
    json_object_update_existing(arguments, (json_t *)translation->options->arguments);
    return arguments;
}

static void note_what_is_unused(const struct plan *plan, struct section *target)
{
    const struct translation *translation = &plan->translation;
    const char *name;
    json_t *value;

    if (translation->file.check_line)
        list_add_format(translation->notes, "%s, line %zu: Berth does not run BuildKit's checks",
                        translation->options->path, translation->file.check_line);
    for (size_t i = target->first; i < target->end; i++) {
        target->stage.instruction = translation->file.instructions.items[i];
        if (target->stage.instruction->is_trigger)
            stage_note(&target->stage, "a template does not keep ONBUILD triggers");
    }
    json_object_foreach ((json_t *)translation->options->arguments, name, value)
        if (!json_object_get(translation->used_arguments, name) &&
            !json_object_get(translation->global_arguments, name) && !run_is_proxy_argument(name))
            list_add_format(translation->notes, "no ARG declares the --build-arg %s", name);
    json_object_foreach ((json_t *)translation->options->secrets, name, value)
        if (!json_object_get(translation->used_secrets, name))
            list_add_format(translation->notes, "no step mounts the --build-secret %s", name);
}

/* An empty array is no command. */
static json_t *unless_empty(json_t *command)
{
    return json_is_array(command) && json_array_size(command) == 0 ? NULL : command;
}

/* The target is the last of the plan's stages, and becomes the recipe itself. */
static void write_recipe(struct plan *plan, const struct section *target, json_t *recipe)
{
    const struct stage *stage = &target->stage;

    json_object_update(recipe, json_array_get(plan->stages, target->index));
    json_object_del(recipe, "name");
    json_array_remove(plan->stages, target->index);
    json_object_set(recipe, "secrets", plan->translation.used_secrets);
    json_object_update_new(
        recipe, json_pack("{s:O,s:O*,s:O*,s:{s:s#,s:O*}}", "stages", plan->stages, "start_command",
                          unless_empty(stage->command), "ready_command",
                          unless_empty(stage->healthcheck), "dockerfile", "escape",
                          &plan->translation.file.escape, 1, "entrypoint", stage->entrypoint));
}

int dockerfile_translate(const struct dockerfile_options *options, json_t *recipe,
                         struct list *notes, struct error *err)
{
    AUTO(plan_done) struct plan plan = {
        .translation = {options, .used_arguments = json_object(), .used_secrets = json_object(),
                        .notes = notes},
        .stages = json_array(),
        .images = json_object(),
    };

    TRY(dockerfile_parse(&plan.translation.file, options->path, err));
    plan.translation.global_arguments = platform_arguments(&plan.translation);
    TRY(split_into_sections(&plan, err));

    struct section *target = options->target ? find_section(&plan, options->target)
                                             : plan.sections.items[plan.sections.count - 1];
    if (!target)
        return fail(err, EINVAL, "%s has no stage named %s", options->path, options->target);
    for (plan.root = target; plan.root->parent;)
        plan.root = plan.root->parent;
    TRY(translate_section(&plan, target, err));
    note_what_is_unused(&plan, target);
    write_recipe(&plan, target, recipe);
    return 0;
}
