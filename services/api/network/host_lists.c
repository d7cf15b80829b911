#include "services/api/network/host_lists.h"

#include "common/network/host_pattern.h"
#include "db/host_lists.h"
#include "services/api/http/paging.h"
#include "services/api/limits/quota.h"

#define MAX_HOST_LENGTH 1024
#define NO_SUCH_LIST "there is no list of hosts named %s"

static int load_list(void *context, const char *name, json_t **hosts, struct error *err)
{
    const struct request *request = context;
    json_auto_t *view = NULL;

    TRY(db_host_list_view(request->org_id.text, name, &view, err));
    *hosts = json_incref(json_object_get(view, "hosts"));
    return view ? 0 : fail(err, ENOENT, NO_SUCH_LIST, name);
}

int hosts_expand(struct request *request, const char *field, const char *const *given,
                 struct list *hosts, struct error *err)
{
    int result = host_patterns_expand(given, load_list, request, hosts, err);

    if (result != -EILSEQ && result != -ENOENT)
        return result;

    struct error reason = *err;
    return refuse_field(request, err, field, "%s", reason.message);
}

int input_hosts(const struct input *input, const char *name, struct list *hosts, struct error *err)
{
    AUTO_LIST struct list given = {0};
    struct input items;

    TRY(input_items(input, name, MAX_LISTED_HOSTS, &items, err));
    if (input_count(&items) == 0)
        return input_refuse(input, name, err, "must have at least one host");
    for (int i = 0; i < input_count(&items); i++) {
        const char *text = NULL;

        TRY(input_text(&items, DECIMAL(i), FIELD_REQUIRED, MAX_HOST_LENGTH, &text, err));
        list_add(&given, text);
    }
    return hosts_expand(input->request, name, list_array(&given), hosts, err);
}

static int read_name(struct request *request, const char **name, struct error *err)
{
    struct error reason;

    *name = request_parameter(request, "list_name");
    if (host_list_check_name(*name, &reason) < 0)
        return refuse_field(request, err, "list_name", "%s", reason.message);
    return 0;
}

int host_lists_list(struct request *request, struct error *err)
{
    AUTO_PAGE struct page page = {0};
    AUTO_ROWS struct page_row *rows = NULL;

    TRY(page_read(request, &page, err));
    TRY(db_host_list_list(request->org_id.text, page_range(&page), &rows, err));
    return page_reply_rows(&page, rows, err);
}

int host_list_get(struct request *request, struct error *err)
{
    json_auto_t *view = NULL;
    const char *name;

    TRY(read_name(request, &name, err));
    TRY(db_host_list_view(request->org_id.text, name, &view, err));
    return view ? reply_json(request, 200, TAKE(view))
                : refuse(request, err, NOT_FOUND, NO_SUCH_LIST, name);
}

int host_list_put(struct request *request, struct error *err)
{
    struct input body = input_of_body(request);
    AUTO_OWNING_LIST struct list hosts = {0};
    json_auto_t *array = json_array();
    json_auto_t *view = NULL;
    const char *name;

    TRY(read_name(request, &name, err));
    TRY(input_hosts(&body, "hosts", &hosts, err));
    /* Whoever writes --allow @NAME expects some limit. */
    if (text_is_one_of(ALL_HOSTS, list_array(&hosts)))
        return input_refuse(&body, "hosts", err, "a list cannot have '" ALL_HOSTS "'");
    for (size_t i = 0; i < hosts.count; i++)
        json_array_append_new(array, json_string(hosts.items[i]));
    TRY(quota_check(request, QUOTA_HOST_LISTS, request->org_id.text, name, err));
    TRY(db_host_list_put(request->org_id.text, name, array, &view, err));
    return reply_json(request, 200, TAKE(view));
}

int host_list_delete(struct request *request, struct error *err)
{
    const char *name;
    bool found;

    TRY(read_name(request, &name, err));
    TRY(db_host_list_delete(request->org_id.text, name, &found, err));
    return found ? reply_no_content(request) : refuse(request, err, NOT_FOUND, NO_SUCH_LIST, name);
}
