#include "cli/repo/pull_log.h"

#include <string.h>

#include "cli/client/sandbox.h"
#include "cli/repo/guest.h"
#include "lib/alloc.h"
#include "lib/digest.h"
#include "lib/text.h"
#include "schemas/metadata.h"

#define KEY "berth.pulled"
/* Stands in place of HEAD for a pull from another sandbox, of which this one is a fork. */
#define INHERITED "inherited"
/* Takes the place of a log that has grown too long. It names no tree, so a push is refused. */
#define OVERFLOW " " GUEST_NONE ":unknown"

static char *key_of(const struct repository *repository)
{
    struct digest digest = digest_of(repository->path, strlen(repository->path));

    return repository->parent ? xasprintf(KEY ".%.16s", digest.text) : xstrdup(KEY);
}

static const char *log_of(const json_t *sandbox, const struct repository *repository)
{
    AUTO_FREE char *key = key_of(repository);

    return json_get_text(json_object_get(sandbox, "metadata"), key);
}

char *pull_log_read(const json_t *sandbox, const struct repository *repository)
{
    AUTO_FREE char *log = xstrdup(log_of(sandbox, repository) ?: "");
    char *rest = log;
    bool is_own = text_equal(strsep(&rest, " "), json_get_text(sandbox, "id"));
    struct buffer pulls = {0};

    while (rest) {
        char *tree = strsep(&rest, " ");
        const char *head = strsep(&tree, ":");

        buffer_printf(&pulls, " %s:%s", is_own ? head : INHERITED, tree ?: "");
    }
    return pulls.length ? buffer_take_text(&pulls) : xstrdup("");
}

/* Sets a repository's log, or removes it if `log` is empty. `sandbox` must be freshly read. */
static int write_log(const json_t *sandbox, const struct repository *repository, const char *log,
                     struct error *err)
{
    AUTO_FREE char *key = key_of(repository);
    json_t *metadata = json_deep_copy(json_object_get(sandbox, "metadata"));

    json_object_set_new(metadata, key, json_text(log));
    if (client_run_operation(
            (struct api_request){"PATCH", API_PATH("/sandboxes/%s", json_get_text(sandbox, "id")),
                                 json_pack("{s:o}", "metadata", metadata)},
            err) < 0)
        return fail_context(err, "change %s in the sandbox's metadata", key);
    return 0;
}

int pull_log_add(const char *sandbox_id, const struct repository *repository,
                 const struct work_state *sent, const struct work_state *pulled, struct error *err)
{
    bool has_commits = *pulled->head.text && !oid_equal(pulled->head, sent->head);
    AUTO_FREE char *pull =
        xasprintf(" %s:%s", has_commits ? pulled->head.text : GUEST_NONE, pulled->tree.text);
    json_auto_t *sandbox = NULL;

    TRY(sandbox_get(sandbox_id, &sandbox, err));

    AUTO_FREE char *earlier = pull_log_read(sandbox, repository);
    if (strstr(earlier, pull))
        return 0;

    bool fits = strlen(sandbox_id) + strlen(earlier) + strlen(pull) <= MAX_METADATA_VALUE_LENGTH;
    AUTO_FREE char *log = xasprintf("%s%s%s", sandbox_id, fits ? earlier : OVERFLOW, pull);
    return write_log(sandbox, repository, log, err);
}

int pull_log_remove(const json_t *sandbox, const struct list *repositories, struct error *err)
{
    for (size_t i = 0; i < repositories->count; i++) {
        json_auto_t *current = NULL;

        if (!log_of(sandbox, repositories->items[i]))
            continue;
        TRY(sandbox_get(json_get_text(sandbox, "id"), &current, err));
        TRY(write_log(current, repositories->items[i], "", err));
    }
    return 0;
}
