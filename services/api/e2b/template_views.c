#include "services/api/e2b/template_views.h"

#include "db/published_templates.h"
#include "db/template_views.h"
#include "services/api/e2b/views.h"
#include "services/api/templates/releases.h"

#define MAX_FILTER_LENGTH KIB(8)

static int reply_templates(struct request *request, const struct e2b_page *page, struct error *err)
{
    AUTO_ROWS struct page_row *rows = NULL;

    TRY(db_template_list_e2b(request->org_id.text, e2b_page_range(page), &rows, err));
    return e2b_page_reply(request, page, rows, err);
}

/* The quota on releases limits the size of this reply. */
int e2b_templates_list_all(struct request *request, struct error *err)
{
    return reply_templates(request, &(struct e2b_page){INT32_MAX - 1}, err);
}

int e2b_templates_list(struct request *request, struct error *err)
{
    struct e2b_page page;

    TRY(e2b_page_read(request, &page, err));
    return reply_templates(request, &page, err);
}

static int load_template(struct request *request, json_t **view, struct error *err)
{
    const char *name = request_parameter(request, "template");

    TRY(db_template_view_e2b(request->org_id.text, name, view, err));
    return *view ? 0 : refuse(request, err, NOT_FOUND, "there is no template '%s'", name);
}

int e2b_template_get(struct request *request, struct error *err)
{
    json_t *view = NULL;

    TRY(load_template(request, &view, err));
    return reply_json(request, 200, view);
}

int e2b_template_update(struct request *request, struct error *err)
{
    struct input body = input_of_body(request);
    const char *name = request_parameter(request, "template");
    json_auto_t *view = NULL;

    TRY(template_check_owner(request, name, err));
    TRY(load_template(request, &view, err));

    bool is_public = json_is_true(json_object_get(view, "public"));
    TRY(input_boolean(&body, "public", &is_public, err));
    TRY(is_public ? db_published_template_insert(request->org_id.text, name, err)
                  : db_published_template_delete(request->org_id.text, name, err));
    TRY(load_template(request, &view, err));
    if (is_public && !json_is_true(json_object_get(view, "public")))
        return refuse(request, err, CONFLICT,
                      "the template '%s' cannot be published until a build of it has succeeded",
                      name);
    return reply_json(request, 200, json_pack("{s:O}", "names", json_object_get(view, "names")));
}

int e2b_template_list_builds(struct request *request, struct error *err)
{
    struct input query = input_of_query(request);
    struct e2b_build_filter filter = {0};
    AUTO_ROWS struct page_row *rows = NULL;
    json_auto_t *template = NULL;
    struct e2b_page page;

    TRY(e2b_page_read(request, &page, err));
    TRY(input_text(&query, "statuses", FIELD_OPTIONAL, MAX_FILTER_LENGTH, &filter.statuses, err));
    TRY(input_text(&query, "tags", FIELD_OPTIONAL, MAX_FILTER_LENGTH, &filter.tags, err));
    if (!text_is_ascii(filter.statuses ?: "") || !text_is_ascii(filter.tags ?: ""))
        return refuse(request, err, INVALID_REQUEST, "statuses and tags must be ASCII");
    TRY(db_template_list_e2b_builds(request->org_id.text, request_parameter(request, "template"),
                                    &filter, e2b_page_range(&page), &rows, err));
    if (db_row_count(rows) == 0)
        TRY(load_template(request, &template, err));
    return e2b_page_reply(request, &page, rows, err);
}
