#include "services/api/templates/releases.h"

#include "common/template.h"
#include "db/expressions.h"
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

int release_check_name(struct request *request, const char *field, const char *name,
                       struct error *err)
{
    if (is_name(name))
        return 0;
    return refuse_field(request, err, field,
                        "must be 1 to %d letters, digits, '.', '_' or '-', and start with neither "
                        "'.' nor '-'",
                        MAX_NAME_LENGTH);
}

int release_check_tags(const struct input *input, const char *name, struct error *err)
{
    struct input tags;
    const char *tag;
    int count;

    TRY(count = input_array(input, name, MAX_TAGS, &tags, err));
    for (int i = 0; i < count; i++) {
        TRY(input_text(&tags, DECIMAL(i), MUST, MAX_NAME_LENGTH, &tag, err));
        TRY(release_check_name(input->request, name, tag, err));
    }
    return count;
}

static int refuse_built_in(struct request *request, const char *template, struct error *err)
{
    return refuse(request, err, FORBIDDEN, "the template '%s' is built in, and cannot be changed",
                  template);
}

static int check_owner(struct request *request, const char *template, struct error *err)
{
    AUTO_RESULT PGresult *row = NULL;
    int found = !is_name(template)
                    ? 0
                    : untyped_query(NULL, &row, err,
                                    "SELECT org_id FROM template_releases WHERE name = $2"
                                    "  AND org_id IN ('', $1) UNION SELECT org_id FROM builds"
                                    " WHERE org_id = $1 AND template = $2 AND completed_at IS NULL"
                                    " ORDER BY org_id DESC LIMIT 1",
                                    request->org_id.text, template);

    if (found <= 0)
        return found ?: refuse(request, err, NOT_FOUND, "there is no template '%s'", template);
    return *untyped_text(row, 0, "org_id") ? 0 : refuse_built_in(request, template, err);
}

int release_check_room(struct request *request, const char *template, const json_t *tags,
                       struct error *err)
{
    for (size_t i = 0; i == 0 || i < json_array_size(tags); i++) {
        AUTO_FREE char *name =
            xasprintf("%s:%s", template, json_string_value(json_array_get(tags, i)) ?: DEFAULT_TAG);

        TRY(quota_check(request, QUOTA_TAGS, request->org_id.text, name, err));
    }
    return 0;
}

int release_tag(struct request *request, const PGresult *release, const json_t *tags,
                struct error *err)
{
    const char *template = untyped_text(release, 0, "name");
    AUTO_FREE char *text = json_serialize(tags);

    if (!*untyped_text(release, 0, "org_id"))
        return refuse_built_in(request, template, err);
    TRY(release_check_room(request, template, tags, err));
    return untyped_query(
        NULL, NULL, err,
        "INSERT INTO template_tags (org_id, name, tag, digest)"
        "  SELECT DISTINCT $1, $2, jsonb_array_elements_text($3), $4"
        " ON CONFLICT (org_id, name, tag) DO UPDATE SET digest = $4, tagged_at = now()",
        request->org_id.text, template, text, untyped_text(release, 0, "digest"));
}

int release_untag(struct request *request, const char *template, const json_t *tags,
                  struct error *err)
{
    AUTO_FREE char *text = json_serialize(tags);

    TRY(check_owner(request, template, err));
    return untyped_query(
               NULL, NULL, err,
               "DELETE FROM template_tags WHERE org_id = $1 AND name = $2 AND $3::jsonb ? tag",
               request->org_id.text, template, text)
               ?: refuse(request, err, NOT_FOUND, "the template '%s' has no such tag", template);
}

/* Builds first: one that is being recorded holds its row until its release is there to delete. */
int releases_delete(struct request *request, const char *template, struct error *err)
{
    TRY(check_owner(request, template, err));
    TRY(untyped_query(NULL, NULL, err,
                      "UPDATE builds SET " BUILD_ENDS ", state = 'canceled',"
                      "  error = 'the template was deleted'"
                      " WHERE org_id = $1 AND template = $2 AND completed_at IS NULL",
                      request->org_id.text, template));
    return untyped_query(NULL, NULL, err,
                         "DELETE FROM template_releases WHERE org_id = $1 AND name = $2",
                         request->org_id.text, template);
}

static int delete_untagged(struct request *request, const char *template, struct error *err)
{
    TRY(check_owner(request, template, err));
    return untyped_query(
        NULL, NULL, err,
        "DELETE FROM template_releases WHERE org_id = $1 AND name = $2 AND digest NOT IN"
        " (SELECT digest FROM template_tags WHERE org_id = $1 AND name = $2)",
        request->org_id.text, template);
}

int template_delete(struct request *request, struct error *err)
{
    const char *template = request_parameter(request, "template_name");
    struct input query = input_of_query(request);
    bool untagged = false;

    TRY(input_boolean(&query, "untagged", &untagged, err));
    TRY((untagged ? delete_untagged : releases_delete)(request, template, err));
    return reply_nothing(request);
}

int template_tag_put(struct request *request, struct error *err)
{
    const char *template = request_parameter(request, "template_name");
    const char *tag = request_parameter(request, "tag"), *reference;
    struct input body = input_of_body(request);
    AUTO_RESULT PGresult *release = NULL;

    TRY(release_check_name(request, "tag", tag, err));
    TRY(input_text(&body, "release", MUST, MAX_PATH_LENGTH, &reference, err));
    TRY(check_owner(request, template, err));
    TRY(template_resolve(request, reference, &release, err));
    if (!text_equal(untyped_text(release, 0, "name"), template))
        return input_refuse(&body, "release", err, "must be a release of '%s'", template);

    json_auto_t *tags = json_pack("[s]", tag);
    TRY(release_tag(request, release, tags, err));
    return template_get(request, err);
}

int template_tag_delete(struct request *request, struct error *err)
{
    json_auto_t *tags = json_pack("[o]", json_text(request_parameter(request, "tag")));

    TRY(release_untag(request, request_parameter(request, "template_name"), tags, err));
    return reply_nothing(request);
}
