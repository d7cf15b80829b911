#include "cli/templates/base.h"

#include <string.h>

#include "cli/client/client.h"
#include "cli/client/lookup.h"
#include "cli/templates/build_context.h"
#include "common/template.h"
#include "lib/alloc.h"
#include "lib/regular_expression.h"

/* [HOST[:PORT]/]PATH[:TAG][@DIGEST] */
#define PATH_COMPONENT "[a-z0-9]+(([._]|__|-+)[a-z0-9]+)*"
#define IMAGE_REFERENCE \
    "^([A-Za-z0-9.-]+(:[0-9]+)?/)?" PATH_COMPONENT "(/" PATH_COMPONENT ")*" \
    "(:[A-Za-z0-9_][A-Za-z0-9_.-]*)?(@[a-z0-9]+:[0-9a-f]{32,})?$"

static bool has_release(const json_t *template, const char *reference)
{
    const json_t *release;
    size_t i;

    json_array_foreach (json_object_get(template, "variants"), i, release)
        if (text_equal(json_get_text(release, "reference"), reference))
            return true;
    return false;
}

/* A template does not hide the other tags of an image of its name, such as docker:cli. */
static int check_is_template(const char *reference, bool *is_template, struct error *err)
{
    AUTO_FREE char *name = xstrndup(reference, strcspn(reference, ":@"));
    const char *tag = text_after(reference + strlen(name), ":");
    json_auto_t *template = NULL;

    *is_template = text_made_of(name, LETTERS DIGITS "._-", SIZE_MAX) && !strchr(reference, '/');
    if (!*is_template || (template_built_in(name) && (!tag || text_equal(tag, DEFAULT_TAG))))
        return 0;

    int result = client_call(
        (struct api_request){"GET", API_PATH("/templates/%s", name), .reply = &template}, err);
    *is_template = result == 0 && (!tag || has_release(template, reference));
    return result == -ENOENT ? 0 : result;
}

int base_resolve(const char *name, const char *directory, json_t **from, struct error *err)
{
    const char *archive = text_after(name, "oci-archive:") ?: text_after(name, "docker-archive:");
    struct digest hash;
    bool is_template;

    if (archive) {
        AUTO_FREE char *path =
            archive[0] == '/' ? xstrdup(archive) : xasprintf("%s/%s", directory, archive);

        TRY(build_context_upload_file(path, &hash, err));
        *from = json_pack("{s:s}", "archive", hash.text);
        return 0;
    }
    TRY(check_is_template(name, &is_template, err));
    name = text_after(name, "docker://") ?: name;
    if (!is_template && !text_matches(name, IMAGE_REFERENCE))
        return fail(err, EINVAL, "'%s' is no template, and is not a valid name for an image", name);
    *from = json_pack("{s:o}", is_template ? "template" : "image", json_text(name));
    return 0;
}

int base_resolve_option(const char *name, json_t **from, struct error *err)
{
    bool is_template;
    struct id id;

    TRY(check_is_template(name, &is_template, err));

    int result = is_template ? -ENOENT : snapshot_resolve(name, NULL, &id, err);
    if (result == -ENOENT)
        return base_resolve(name, ".", from, err);
    if (result == 0)
        *from = json_pack("{s:s}", "snapshot_id", id.text);
    return result;
}

int base_explain_failure(const char *failure, struct error *err)
{
    if (!text_matches(failure, "^FROM [^ /]+ failed"))
        return fail(err, EIO, "%s", failure);

    const char *name = text_after(failure, "FROM ");
    return fail(err, EIO,
                "'%.*s' was taken for an image in a registry, as no stage or template has that "
                "name; see berth template ls, or for the option --from, berth snapshots\n%s",
                (int)strcspn(name, " "), name, failure);
}
