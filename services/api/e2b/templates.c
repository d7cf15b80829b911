#include "services/api/e2b/templates.h"

#include <string.h>

#include "common/shape.h"
#include "common/template.h"
#include "db/api_keys.h"
#include "db/published_templates.h"
#include "db/template_views.h"
#include "lib/alloc.h"
#include "lib/digest.h"
#include "lib/service/settings.h"
#include "schemas/build_state.h"
#include "services/api/e2b/recipe.h"
#include "services/api/e2b/template_views.h"
#include "services/api/limits/rate_limit.h"
#include "services/api/templates/build_contexts.h"
#include "services/api/templates/builds.h"
#include "services/api/templates/releases.h"
#include "services/api/templates/templates.h"

#define E2B_DEFAULT_TAG "default"
#define UPLOAD_URL_LIFETIME_US (MINUTES(60) * 1000)

/*
 * Sets `*tags` to a new array of `extra_tag`, unless that is NULL, and the field `tags`, whose
 * items may also be NAME:TAG. E2B's `default` is Berth's `latest`, so the first adds the second.
 */
static int read_tags(const struct input *body, const char *extra_tag, json_t **tags,
                     struct error *err)
{
    json_auto_t *given = json_copy(input_get(body, "tags")) ?: json_array();
    json_auto_t *native = json_pack("{s:[]}", "tags");
    json_t *list = json_object_get(native, "tags"), *item;
    size_t i;

    if (!json_is_array(given))
        return input_refuse(body, "tags", err, "must be an array");
    if (extra_tag)
        json_array_insert_new(given, 0, json_string(extra_tag));
    json_array_foreach (given, i, item) {
        const char *text = json_string_value(item) ?: "", *colon = strchr(text, ':');
        const char *tag = colon && colon != text ? colon + 1 : text;

        json_array_append_new(list, json_string(tag));
        if (text_equal(tag, E2B_DEFAULT_TAG))
            json_array_append_new(list, json_string(DEFAULT_TAG));
    }
    TRY(template_check_tags(&(struct input){body->request, native}, "tags", err));
    *tags = json_incref(list);
    return 0;
}

/* Sets `*options` to a new object with the fields that the recipe keeps as `e2b`. */
static int read_options(const struct input *body, json_t **options, struct error *err)
{
    int64_t vcpu = 1, memory_mib = MIN_MEMORY_MIB, number;

    TRY(input_integer(body, "cpuCount", FIELD_OPTIONAL, 1, MAX_VCPUS, &vcpu, err));
    TRY(input_integer(body, "memoryMB", FIELD_OPTIONAL, MIN_MEMORY_MIB, MAX_MEMORY_MIB, &memory_mib,
                      err));
    TRY(input_integer(body, "maxCpuCount", FIELD_OPTIONAL, vcpu, MAX_VCPUS, &number, err));
    TRY(input_integer(body, "maxMemoryMB", FIELD_OPTIONAL, memory_mib, MAX_MEMORY_MIB, &number,
                      err));
    TRY(input_integer(body, "minFreeDiskMb", FIELD_OPTIONAL, 0, MAX_DISK_MIB, &number, err));
    *options = json_pack("{s:O*,s:O*,s:O*}", "maxCpuCount", input_get(body, "maxCpuCount"),
                         "maxMemoryMB", input_get(body, "maxMemoryMB"), "minFreeDiskMb",
                         input_get(body, "minFreeDiskMb"));
    return 0;
}

static int reserve_build(struct request *request, struct error *err)
{
    struct input body = input_of_body(request);
    struct id id = id_new(BUILD_PREFIX);
    json_auto_t *tags = NULL, *options = NULL;
    const char *reference;

    TRY(input_text(&body, input_get(&body, "name") ? "name" : "alias", FIELD_REQUIRED,
                   MAX_REFERENCE_LENGTH, &reference, err));

    AUTO_FREE char *name = xstrndup(reference, strcspn(reference, ":"));
    const char *tag = text_after(reference + strlen(name), ":");
    TRY(read_tags(&body, tag || json_array_size(input_get(&body, "tags")) ? tag : E2B_DEFAULT_TAG,
                  &tags, err));
    TRY(read_options(&body, &options, err));

    json_auto_t *initial_recipe =
        json_pack("{s:O,s:O,s:{s:O*,s:O*}}", "tags", tags, "e2b", options, "resources", "vcpu",
                  input_get(&body, "cpuCount"), "memory_mib", input_get(&body, "memoryMB"));
    TRY(build_reserve(request, name, id.text, initial_recipe, err));
    return reply_json(request, 202,
                      json_pack("{s:s,s:s,s:b,s:[s],s:[s],s:O}", "templateID", name, "buildID",
                                text_after(id.text, BUILD_PREFIX), "public", false, "names", name,
                                "aliases", name, "tags", tags));
}

static struct digest upload_signature(const char *key_hash, const char *hash, int64_t expires_us)
{
    AUTO_FREE char *claim = xasprintf("context upload %s %s %ld", key_hash, hash, expires_us);

    return digest_sign(setting_required(SETTING_TICKET_KEY), claim);
}

static int get_upload_url(struct request *request, struct error *err)
{
    const char *hash = request_parameter(request, "hash"), *org_id = request->org_id.text;
    int64_t expires_us = wall_us() + UPLOAD_URL_LIFETIME_US;
    bool present;

    TRY(context_exists(request, hash, &present, err));

    AUTO_FREE char *url =
        xasprintf("%s://%s%s?org=%s&expires=%ld&signature=%s", http_scheme(request->http),
                  http_header(request->http, "host") ?: "localhost", request->http->path, org_id,
                  expires_us, upload_signature(request->key_hash.text, hash, expires_us).text);
    return reply_json(request, 201,
                      json_pack("{s:b,s:o}", "present", present, "url", json_text(url)));
}

static int refuse_upload_url(struct request *request, struct error *err)
{
    return refuse(request, err, UNAUTHORIZED, "the upload's URL is not valid, or has expired");
}

/* Checks that the URL was signed for a key that is still valid, and gives the request that key. */
static int authenticate_upload(struct request *request, struct error *err)
{
    const json_t *query = request->http->query;
    const char *org_id = json_get_text(query, "org"), *hash = request_parameter(request, "hash");
    AUTO_ROWS struct key_hash_row *keys = NULL;
    int64_t expires_us;

    if (!text_is_name(org_id) ||
        !text_to_integer(json_get_text(query, "expires") ?: "", wall_us(), INT64_MAX, &expires_us))
        return refuse_upload_url(request, err);
    TRY(db_api_key_list_valid(org_id, &keys, err));
    for (size_t i = 0; i < db_row_count(keys); i++) {
        const char *key_hash = keys[i].hash;

        if (!secrets_match(json_get_text(query, "signature"),
                           upload_signature(key_hash, hash, expires_us).text))
            continue;
        request->org_id = id_copy(org_id);
        FORMAT(request->key_hash.text, "%s", key_hash);
        return 0;
    }
    return refuse_upload_url(request, err);
}

/* Some clients send no API key here, because on E2B this URL points to another service. */
static int upload(struct request *request, struct error *err)
{
    TRY(authenticate_upload(request, err));
    TRY(rate_limit_request(request, err));
    return context_put(request, err);
}

static struct id build_in_path(const struct request *request)
{
    struct id id;

    FORMAT(id.text, BUILD_PREFIX "%s", request_parameter(request, "build"));
    return id;
}

static int start_build(struct request *request, struct error *err)
{
    struct input body = input_of_body(request);
    json_auto_t *recipe = json_object();

    TRY(e2b_recipe_read(&body, recipe, err));
    TRY(build_start(request, request_parameter(request, "template"), build_in_path(request).text,
                    recipe, err));
    return reply_json(request, 202, json_object());
}

/* Returns E2B's name for the build's state. */
static const char *status_of(const json_t *build)
{
    enum build_state state = build_state_parse(json_get_text(build, "state"));

    if (!json_get_text(build, "completed_at"))
        return state == BUILD_STATE_WAITING ? "waiting" : "building";
    return state == BUILD_STATE_SUCCEEDED ? "ready" : "error";
}

/*
 * Some clients stop polling at the first final status, so it is sent only with the end of the log.
 */
static int get_build_status(struct request *request, struct error *err)
{
    const char *template = request_parameter(request, "template");
    struct input query = input_of_query(request);
    struct id id = build_in_path(request);
    AUTO_ROWS struct build_log_row *lines = NULL;
    json_auto_t *build = NULL;
    int64_t offset = 0;

    TRY(input_integer(&query, "logsOffset", FIELD_OPTIONAL, 0, INT32_MAX, &offset, err));
    TRY(build_load(request, template, id.text, &build, err));
    TRY(build_read_log(id.text, offset, &lines, err));

    size_t count = db_row_count(lines);

    json_t *entries = json_array(), *error = json_object_get(build, "error");
    for (size_t row = 0; row < count; row++)
        json_array_append_new(entries, json_pack("{s:s,s:s,s:s}", "timestamp", lines[row].time,
                                                 "level", "info", "message", lines[row].message));
    return reply_json(request, 200,
                      json_pack("{s:s,s:s,s:s,s:[],s:o,s:o*}", "templateID", template, "buildID",
                                text_after(id.text, BUILD_PREFIX), "status",
                                count == MAX_LOG_LINES ? "building" : status_of(build), "logs",
                                "logEntries", entries, "reason",
                                json_is_string(error)
                                    ? json_pack("{s:O,s:s*}", "message", error, "step",
                                                json_get_text(build, "failed_step"))
                                    : NULL));
}

static int find_alias(struct request *request, struct error *err)
{
    const char *name = request_parameter(request, "template");
    const char *tag = request_parameter(request, "tag");
    AUTO_ROWS struct published_template_row *published = NULL;
    bool found;

    TRY(db_published_template_find(name, &published, err));
    TRY(db_template_release_exists(published ? published->org_id : request->org_id.text,
                                   published ? published->name : name, tag, &found, err));
    if (!found && (tag || !template_built_in(name)))
        return refuse(request, err, NOT_FOUND, "there is no template '%s'", name);
    return reply_json(
        request, 200,
        json_pack("{s:s,s:b}", "templateID", name, "public", published || template_built_in(name)));
}

static int assign_tags(struct request *request, struct error *err)
{
    struct input body = input_of_body(request);
    AUTO_ROWS struct release_row *release = NULL;
    struct id build_uuid;
    json_auto_t *tags = NULL;
    const char *target;

    TRY(input_text(&body, "target", FIELD_REQUIRED, MAX_REFERENCE_LENGTH, &target, err));
    TRY(read_tags(&body, NULL, &tags, err));
    TRY(template_resolve(request, target, &release, err));
    TRY(release_tag(request, release, tags, err));
    TRY(db_template_release_find_build(request->org_id.text, release->name, release->digest,
                                       &build_uuid, err));
    return reply_json(request, 201,
                      json_pack("{s:s,s:O}", "buildID", build_uuid.text, "tags", tags));
}

static int remove_tags(struct request *request, struct error *err)
{
    struct input body = input_of_body(request);
    json_auto_t *tags = NULL;
    const char *name;

    TRY(input_text(&body, "name", FIELD_REQUIRED, MAX_REFERENCE_LENGTH, &name, err));
    TRY(read_tags(&body, NULL, &tags, err));
    TRY(release_untag(request, name, tags, err));
    return reply_no_content(request);
}

static int list_tags(struct request *request, struct error *err)
{
    const char *name = request_parameter(request, "template");
    json_t *tags = NULL;

    TRY(template_check_name(request, "templateID", name, err));
    TRY(db_template_view_e2b_tags(request->org_id.text, name, &tags, err));
    return tags ? reply_json(request, 200, tags)
                : refuse(request, err, NOT_FOUND, "there is no template '%s'", name);
}

/* clang-format off */
const struct route e2b_template_routes[] = {
    {"GET",    "/templates", e2b_templates_list_all, MEMBER},
    {"GET",    "/v2/templates", e2b_templates_list, MEMBER},
    {"GET",    "/v2/templates/{template}", e2b_template_get, MEMBER},
    {"PATCH",  "/v2/templates/{template}", e2b_template_update, MEMBER, JSON_BODY},
    {"POST",   "/v3/templates", reserve_build, MEMBER, JSON_BODY},
    {"GET",    "/templates/{template}/files/{hash}", get_upload_url, MEMBER},
    {"PUT",    "/templates/{template}/files/{hash}", upload, ANYONE},
    {"POST",   "/v2/templates/{template}/builds/{build}", start_build, MEMBER, JSON_BODY},
    {"GET",    "/templates/{template}/builds/{build}/status", get_build_status, MEMBER},
    {"GET",    "/templates/aliases/{template}", find_alias, MEMBER},
    {"GET",    "/templates/aliases/{template}:{tag}", find_alias, MEMBER},
    {"POST",   "/templates/tags", assign_tags, MEMBER, JSON_BODY},
    {"DELETE", "/templates/tags", remove_tags, MEMBER, JSON_BODY},
    {"GET",    "/templates/{template}/tags", list_tags, MEMBER},
    {"GET",    "/templates/{template}/builds", e2b_template_list_builds, MEMBER},
    {0},
};
/* clang-format on */
