#include "services/api/templates/templates.h"

#include <string.h>

#include "common/template.h"
#include "db/published_templates.h"
#include "lib/alloc.h"
#include "services/api/http/paging.h"
#include "services/api/templates/on_demand.h"

#define DIGEST_MARK "@sha256:"
#define MIN_DIGEST_LENGTH 12
#define MAX_DIGEST_LENGTH 64
#define NAME_CHARACTERS LETTERS DIGITS "._-/"
#define MAX_NAME_LENGTH 255

static int refuse_unknown(struct request *request, const char *reference, struct error *err)
{
    int result = refuse(request, err, NOT_FOUND, "template: there is no template '%s'", reference);

    request_add_detail(request, "field", "template");
    return result;
}

/* Gives NULL if the reference is valid, but there is no such release. */
static int find_release(struct request *request, const char *reference,
                        struct release_row **release, struct error *err)
{
    AUTO_FREE char *name = xstrndup(reference, template_name_length(reference));
    const char *rest = reference + strlen(name);
    const char *digest = text_after(rest, DIGEST_MARK),
               *tag = *rest ? text_after(rest, ":") : DEFAULT_TAG;
    AUTO_ROWS struct published_template_row *published = NULL;

    bool is_version_valid = digest ? text_made_of(digest, HEX_DIGITS, MAX_DIGEST_LENGTH) &&
                                         strlen(digest) >= MIN_DIGEST_LENGTH
                                   : text_made_of(tag, NAME_CHARACTERS, MAX_NAME_LENGTH);

    if (!text_made_of(name, NAME_CHARACTERS, MAX_NAME_LENGTH) || !is_version_valid)
        return refuse_field(request, err, "template",
                            "must be name, name:tag or name" DIGEST_MARK
                            " and 12 to 64 hex digits");
    if (strchr(name, '/'))
        TRY(db_published_template_find(name, &published, err));
    TRY(db_template_release_find(published ? published->org_id : request->org_id.text,
                                 published ? published->name : name, tag, digest, release, err));
    if (db_row_count(*release) > 1)
        return refuse_field(request, err, "template",
                            "more than one release has a digest with that prefix");
    return 0;
}

int template_resolve(struct request *request, const char *reference, struct release_row **release,
                     struct error *err)
{
    const char *built_in = template_built_in(reference);

    TRY(find_release(request, reference, release, err));
    if (!*release && built_in) {
        TRY(built_in_template_make(request, built_in, err));
        TRY(find_release(request, reference, release, err));
    }
    return *release ? 0 : refuse_unknown(request, reference, err);
}

size_t template_name_length(const char *reference)
{
    return strcspn(reference, ":@");
}

int templates_list(struct request *request, struct error *err)
{
    AUTO_PAGE struct page page = {0};
    AUTO_ROWS struct page_row *rows = NULL;

    TRY(page_read(request, &page, err));
    TRY(db_template_list(request->org_id.text, page_range(&page), &rows, err));
    return page_reply_rows(&page, rows, err);
}

int template_get(struct request *request, struct error *err)
{
    const char *name = request_parameter(request, "template_name");
    json_t *view = NULL;

    TRY(db_template_view(request->org_id.text, name, &view, err));
    return view ? reply_json(request, 200, view) : refuse_unknown(request, name, err);
}
