#include "services/api/admin/pools.h"

#include <string.h>

#include "common/template.h"
#include "db/orgs.h"
#include "db/pools.h"
#include "lib/alloc.h"
#include "lib/digest.h"
#include "lib/service/settings.h"
#include "services/api/http/paging.h"
#include "services/api/sandboxes/source.h"
#include "services/api/templates/templates.h"

#define MAX_VMS 1000
#define MAX_ORG_LENGTH 256

int pools_list(struct request *request, struct error *err)
{
    AUTO_PAGE struct page page = {0};
    AUTO_ROWS struct page_row *rows = NULL;

    TRY(page_read(request, &page, err));
    TRY(db_pool_list(setting_integer(SETTING_POOL), page_range(&page), &rows, err));
    return page_reply_rows(&page, rows, err);
}

/* Makes the request act for the organization in `org`, so that it names that one's templates. */
static int act_for_org(const struct input *body, struct error *err)
{
    const char *org = body->request->org_id.text;
    struct id id;

    TRY(input_text(body, "org", FIELD_OPTIONAL, MAX_ORG_LENGTH, &org, err));
    TRY(db_org_find(org, &id, err));
    if (!*id.text)
        return input_refuse(body, "org", err, "there is no organization '%s'", org);
    body->request->org_id = id;
    return 0;
}

static void set_size(json_t *columns, const char *name, int64_t size, int64_t default_size)
{
    if (size != default_size)
        json_object_set_new(columns, name, json_integer(size));
}

/*
 * Returns the columns that identify a pool. Its id is a hash of their JSON, so their order must not
 * change. A default size is left out, so that it follows a tag to its next release.
 */
static json_t *identifying_columns(const struct request *request, const struct vm_source *source)
{
    const struct release_row *release = source->release;
    json_t *columns =
        json_pack("{s:s}", "org_id", release ? release->org_id : request->org_id.text);

    set_size(columns, "vcpu", source->shape.vcpu, source->default_shape.vcpu);
    set_size(columns, "memory_mib", source->shape.memory_mib, source->default_shape.memory_mib);
    set_size(columns, "disk_mib", source->shape.disk_mib, source->default_shape.disk_mib);
    if (!release) {
        json_object_set_new(columns, "snapshot_id", json_string(source->image_id));
        return columns;
    }

    const char *suffix = source->template + template_name_length(source->template);
    json_object_set_new(columns, "name", json_string(release->name));
    if (*suffix == '@')
        json_object_set_new(columns, "digest", json_string(release->digest));
    else
        json_object_set_new(columns, "tag", json_string(text_after(suffix, ":") ?: DEFAULT_TAG));
    return columns;
}

static int remove_pool(struct request *request, const char *pool, struct error *err)
{
    bool deleted;

    TRY(db_pool_delete(pool, &deleted, err));
    if (!deleted)
        return refuse(request, err, NOT_FOUND,
                      "there is no such pool to remove; give its size and organization as when it "
                      "was set, or change the default pool with berth up --pool");
    return reply_json(request, 200, json_pack("{s:n}", "pool"));
}

int pool_put(struct request *request, struct error *err)
{
    struct input body = input_of_body(request);
    AUTO_VM_SOURCE struct vm_source source = {0};
    json_t *view = NULL;
    int64_t minimum = 0, maximum;
    struct id id;

    TRY(input_integer(&body, "minimum", FIELD_REQUIRED, 0, MAX_VMS, &minimum, err));
    maximum = minimum;
    TRY(input_integer(&body, "maximum", FIELD_OPTIONAL, minimum, MAX_VMS, &maximum, err));
    TRY(act_for_org(&body, err));
    TRY(vm_source_read(&body, &source, err));

    json_auto_t *columns = identifying_columns(request, &source);
    AUTO_FREE char *text = json_serialize(columns);
    FORMAT(id.text, "pool_%.16s", digest_of_text(text).text);
    if (maximum == 0)
        return remove_pool(request, id.text, err);
    TRY(db_pool_upsert(id.text, columns, minimum, maximum, err));
    TRY(db_pool_view(id.text, &view, err));
    return reply_json(request, 200, json_pack("{s:o?}", "pool", view));
}
