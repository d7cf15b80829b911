#include "services/api/templates/releases.h"

#include "common/template.h"
#include "db/builds.h"
#include "db/template_tags.h"
#include "lib/alloc.h"
#include "services/api/limits/quota.h"
#include "services/api/templates/templates.h"

#define NAME_CHARACTERS LETTERS DIGITS "._-"
#define MAX_NAME_LENGTH 128
#define MAX_TAGS 32

static bool is_name(const char *name)
{
    return text_made_of(name, NAME_CHARACTERS, MAX_NAME_LENGTH) && name[0] != '.' && name[0] != '-';
}

int template_check_name(struct request *request, const char *field, const char *name,
                        struct error *err)
{
    if (is_name(name))
        return 0;
    return refuse_field(request, err, field,
                        "must be 1 to %d letters, digits, '.', '_' or '-', and start with neither "
                        "'.' nor '-'",
                        MAX_NAME_LENGTH);
}

int template_check_tags(const struct input *input, const char *name, struct error *err)
{
    struct input tags;
    const char *tag;

    TRY(input_items(input, name, MAX_TAGS, &tags, err));
    for (int i = 0; i < input_count(&tags); i++) {
        TRY(input_text(&tags, DECIMAL(i), FIELD_REQUIRED, MAX_NAME_LENGTH, &tag, err));
        TRY(template_check_name(input->request, name, tag, err));
    }
    return 0;
}

static int refuse_built_in(struct request *request, const char *template, struct error *err)
{
    return refuse(request, err, FORBIDDEN, "the template '%s' is built in, and cannot be changed",
                  template);
}

int template_check_owner(struct request *request, const char *template, struct error *err)
{
    AUTO_ROWS struct template_owner_row *owner = NULL;

    if (is_name(template))
        TRY(db_template_release_find_owner(request->org_id.text, template, &owner, err));
    if (!owner)
        return refuse(request, err, NOT_FOUND, "there is no template '%s'", template);
    return owner->is_built_in ? refuse_built_in(request, template, err) : 0;
}

int template_check_tag_quota(struct request *request, const char *template, const json_t *tags,
                             struct error *err)
{
    /* With no tags, this runs once, for the default tag. */
    for (size_t i = 0; i == 0 || i < json_array_size(tags); i++) {
        AUTO_FREE char *name =
            xasprintf("%s:%s", template, json_string_value(json_array_get(tags, i)) ?: DEFAULT_TAG);

        TRY(quota_check(request, QUOTA_TAGS, request->org_id.text, name, err));
    }
    return 0;
}

int release_tag(struct request *request, const struct release_row *release, const json_t *tags,
                struct error *err)
{
    if (!*release->org_id)
        return refuse_built_in(request, release->name, err);
    if (!text_equal(release->org_id, request->org_id.text))
        return refuse(request, err, FORBIDDEN,
                      "the template '%s' is another organization's, and cannot be changed",
                      release->name);
    TRY(template_check_tag_quota(request, release->name, tags, err));
    return db_template_tag_set(request->org_id.text, release->name, tags, release->digest, err);
}

int release_untag(struct request *request, const char *template, const json_t *tags,
                  struct error *err)
{
    bool deleted;

    TRY(template_check_owner(request, template, err));
    TRY(db_template_tag_delete(request->org_id.text, template, tags, &deleted, err));
    if (!deleted)
        return refuse(request, err, NOT_FOUND, "the template '%s' has no such tag", template);
    return 0;
}

/*
 * Builds are canceled first. One that is just finishing keeps its row locked until it has inserted
 * its release, so that release is deleted too.
 */
int template_remove(struct request *request, const char *template, struct error *err)
{
    TRY(template_check_owner(request, template, err));
    TRY(db_build_cancel_for_deleted_template(request->org_id.text, template, err));
    return db_template_release_delete_all(request->org_id.text, template, err);
}

static int delete_untagged(struct request *request, const char *template, struct error *err)
{
    TRY(template_check_owner(request, template, err));
    return db_template_release_delete_untagged(request->org_id.text, template, err);
}

int template_delete(struct request *request, struct error *err)
{
    const char *template = request_parameter(request, "template_name");
    struct input query = input_of_query(request);
    bool untagged = false;

    TRY(input_boolean(&query, "untagged", &untagged, err));
    if (untagged)
        TRY(delete_untagged(request, template, err));
    else
        TRY(template_remove(request, template, err));
    return reply_no_content(request);
}

int template_tag_put(struct request *request, struct error *err)
{
    const char *template = request_parameter(request, "template_name");
    const char *tag = request_parameter(request, "tag"), *reference;
    struct input body = input_of_body(request);
    AUTO_ROWS struct release_row *release = NULL;

    TRY(template_check_name(request, "tag", tag, err));
    TRY(input_text(&body, "release", FIELD_REQUIRED, MAX_PATH_LENGTH, &reference, err));
    TRY(template_check_owner(request, template, err));
    TRY(template_resolve(request, reference, &release, err));
    if (!text_equal(release->name, template))
        return input_refuse(&body, "release", err, "must be a release of '%s'", template);

    json_auto_t *tags = json_pack("[s]", tag);
    TRY(release_tag(request, release, tags, err));
    return template_get(request, err);
}

int template_tag_delete(struct request *request, struct error *err)
{
    json_auto_t *tags = json_pack("[o]", json_text(request_parameter(request, "tag")));

    TRY(release_untag(request, request_parameter(request, "template_name"), tags, err));
    return reply_no_content(request);
}
