#include "cli/templates/first_boot.h"

#include <libgen.h>
#include <string.h>

#include "cli/client/client.h"
#include "cli/client/lookup.h"
#include "cli/client/sandbox.h"
#include "common/template.h"
#include "lib/alloc.h"
#include "lib/async/fiber.h"
#include "lib/os/file.h"
#include "lib/service/settings.h"

#define POLL_INTERVAL_MS 200
/* How long a stack usually needs to notice a new template in its cache. */
#define DISCOVERY_DELAY SECONDS(3)
/* With --objects, a stack uploads a release before it uses it. */
#define REPLACEMENT_TIMEOUT MINUTES(30)

/* The marker holds the digest of the release that the stack must no longer use, if there is one. */
static char *marker_path(const char *name)
{
    return xasprintf("%s/first-boot/%s", setting_text(SETTING_CACHE), name);
}

struct id first_boot_cached_digest(const char *name)
{
    AUTO_FREE char *path =
        xasprintf("%s/templates/%s/release.json", setting_text(SETTING_CACHE), name);
    json_auto_t *release = json_load_file(path, 0, NULL);

    return id_copy(json_get_text(release, "digest"));
}

int first_boot_request(const char *name, const char *old_digest, struct error *err)
{
    AUTO_FREE char *path = marker_path(name);
    AUTO_FREE char *directory = xstrdup(path);
    AUTO_FREE char *earlier = file_read_line(path);

    /* No stack has run since an earlier marker was written, so it still has that release. */
    if (earlier && *earlier)
        return 0;
    TRY(directory_make(dirname(directory), 0755, err));
    return file_replace(path, (struct bytes){old_digest, strlen(old_digest)}, 0644, err);
}

static bool is_latest_release(const char *name, const char *digest)
{
    json_auto_t *template = NULL;
    struct error err;
    json_t *variant;
    size_t index;

    if (client_call(
            (struct api_request){"GET", API_PATH("/templates/%s", name), .reply = &template},
            &err) < 0)
        return false;
    json_array_foreach (json_object_get(template, "variants"), index, variant)
        if (template_built_in(json_get_text(variant, "reference") ?: ""))
            return text_equal(json_get_text(variant, "content_hash"),
                              API_PATH("sha256:%s", digest));
    return false;
}

/* This cannot wait for the cache's digest, because a cluster may use another host's release. */
static int wait_for_release(const char *name, const char *old_digest, struct error *err)
{
    int64_t began = now_ms();

    while (template_is_not_made_yet(name) && now_ms() - began < DISCOVERY_DELAY)
        fiber_sleep(POLL_INTERVAL_MS);
    if (!old_digest || text_equal(old_digest, first_boot_cached_digest(name).text))
        return 0;
    while (is_latest_release(name, old_digest)) {
        if (client_caught_signal)
            return fail(err, EINTR, "interrupted");
        if (now_ms() - began > REPLACEMENT_TIMEOUT)
            return fail(err, ETIMEDOUT, "the stack still uses the old %s template; see its log",
                        name);
        fiber_sleep(POLL_INTERVAL_MS);
    }
    return 0;
}

int first_boot_run(const char *name, struct error *err)
{
    AUTO_FREE char *path = marker_path(name);
    AUTO_FREE char *old_digest = file_read_line(path);
    struct id id;

    unlink(path);
    fprintf(stderr, "Booting the %s template once, so that its first sandbox starts quickly\n",
            name);
    TRY(wait_for_release(name, old_digest, err));
    TRY(sandbox_create(&(struct create_options){.template = name}, &id, err));
    return sandbox_delete(id.text, err);
}

void first_boot_run_requested(void)
{
    for (const char *const *name = built_in_templates; *name && !client_caught_signal; name++) {
        AUTO_FREE char *path = marker_path(*name);
        struct error err;

        if (file_exists(path) && *first_boot_cached_digest(*name).text &&
            first_boot_run(*name, &err) < 0) {
            AUTO_FREE char *cause = text_printable(err.message);

            fprintf(stderr, "berth: the %s template could not be booted: %s\n", *name, cause);
        }
    }
}
