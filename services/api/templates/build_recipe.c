#include "services/api/templates/build_recipe.h"

#include "common/security/build_token.h"
#include "common/shape.h"
#include "services/api/network/policy.h"
#include "services/api/templates/recipe_fields.h"
#include "services/api/templates/recipe_steps.h"
#include "services/api/templates/releases.h"

#define MAX_PASSWORD_LENGTH 16384
#define IMAGE_CHARACTERS LETTERS DIGITS "._-/:@+"

static int check_base(const struct input *stage, int earlier_stages, struct error *err)
{
    const char *image = NULL, *password, *trigger;
    struct input from, triggers;

    TRY(recipe_check_one_of(stage, "from",
                            TEXTS("template", "image", "archive", "snapshot_id", "stage"), err));
    TRY(input_object(stage, "from", &from, err));
    TRY(recipe_check_stage(&from, earlier_stages, err));
    TRY(recipe_check_word(&from, "snapshot_id", FIELD_OPTIONAL, err));
    TRY(recipe_check_word(&from, "template", FIELD_OPTIONAL, err));
    TRY(input_text(&from, "image", FIELD_OPTIONAL, MAX_WORD_LENGTH, &image, err));
    if (image && !text_made_of(image, IMAGE_CHARACTERS, MAX_WORD_LENGTH))
        return input_refuse(&from, "image", err, "must be such as registry.example.com/app:1.0");
    TRY(recipe_check_word(&from, "username",
                          input_get(&from, "password") ? FIELD_REQUIRED : FIELD_OPTIONAL, err));
    TRY(input_text(&from, "password", FIELD_OPTIONAL, MAX_PASSWORD_LENGTH, &password, err));
    TRY(recipe_check_flag(&from, "insecure", err));
    TRY(recipe_check_flag(&from, "add_user", err));
    TRY(input_items(&from, "triggers", MAX_STEPS, &triggers, err));
    for (int i = 0; i < input_count(&triggers); i++)
        TRY(input_text(&triggers, DECIMAL(i), FIELD_REQUIRED, MAX_COMMAND_LENGTH, &trigger, err));
    return input_get(&from, "archive") ? recipe_check_context(&from, "archive", err) : 0;
}

int recipe_check_tags_and_resources(const struct input *recipe, struct error *err)
{
    struct input resources;
    int64_t number;

    TRY(template_check_tags(recipe, "tags", err));
    TRY(input_object(recipe, "resources", &resources, err));
    TRY(input_integer(&resources, "vcpu", FIELD_OPTIONAL, 1, MAX_VCPUS, &number, err));
    TRY(input_integer(&resources, "memory_mib", FIELD_OPTIONAL, MIN_MEMORY_MIB, MAX_MEMORY_MIB,
                      &number, err));
    return input_integer(&resources, "disk_mib", FIELD_OPTIONAL, 1, MAX_DISK_MIB, &number, err);
}

static int check_stages(const struct input *recipe, struct error *err)
{
    struct input stages, stage;

    TRY(input_items(recipe, "stages", MAX_STAGES, &stages, err));
    for (int i = 0; i < input_count(&stages); i++) {
        TRY(input_object(&stages, DECIMAL(i), &stage, err));
        TRY(recipe_check_word(&stage, "name", FIELD_OPTIONAL, err));
        TRY(check_base(&stage, i, err));
        TRY(recipe_check_steps(&stage, i, err));
    }
    TRY(check_base(recipe, input_count(&stages), err));
    return recipe_check_steps(recipe, input_count(&stages), err);
}

static int check_secrets(const struct input *recipe, struct error *err)
{
    struct input secrets;
    const char *id;
    json_t *encoded;

    TRY(input_object(recipe, "secrets", &secrets, err));
    json_object_foreach (secrets.object, id, encoded) {
        AUTO_BUFFER struct buffer value = {0};

        TRY(input_base64(&secrets, id, FIELD_REQUIRED, MAX_BUILD_SECRET_SIZE, &value, err));
    }
    return 0;
}

static int check_dockerfile(const struct input *recipe, struct error *err)
{
    struct input dockerfile;
    const char *escape = NULL;

    TRY(input_object(recipe, "dockerfile", &dockerfile, err));
    TRY(input_choice(&dockerfile, "escape", dockerfile.object ? FIELD_REQUIRED : FIELD_OPTIONAL,
                     TEXTS("\\", "`"), &escape, err));

    const json_t *entrypoint = input_get(&dockerfile, "entrypoint");
    if (json_is_array(entrypoint) && json_array_size(entrypoint) == 0)
        return 0;
    return recipe_check_command(&dockerfile, "entrypoint", FIELD_OPTIONAL, err);
}

int recipe_check(const struct input *recipe, struct error *err)
{
    TRY(recipe_check_tags_and_resources(recipe, err));
    TRY(check_stages(recipe, err));
    TRY(check_secrets(recipe, err));
    TRY(check_dockerfile(recipe, err));
    TRY(recipe_check_command(recipe, "start_command", FIELD_OPTIONAL, err));
    TRY(recipe_check_command(recipe, "ready_command", FIELD_OPTIONAL, err));
    TRY(recipe_check_word(recipe, "description", FIELD_OPTIONAL, err));
    TRY(recipe_check_flag(recipe, "systemd", err));
    TRY(recipe_check_flag(recipe, "no_cache", err));
    return input_network_policy(recipe, "network_policy", err);
}
