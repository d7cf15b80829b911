#include "cli/repo/pull_log.h"

#include "lib/alloc.h"
#include "lib/os/file.h"

static char *log_path(const struct repository *repository, const char *sandbox_id)
{
    return xasprintf("%s/berth-pulled-%s", repository->common_directory, sandbox_id);
}

int pull_log_add(const struct repository *repository, const char *sandbox_id, bool read_copy,
                 const struct work_state *sent, const struct work_state *pulled, struct error *err)
{
    AUTO_FREE char *path = log_path(repository, sandbox_id);
    AUTO_BUFFER struct buffer lines = {0};

    TRY(pull_log_read(repository, sandbox_id, &lines, err));
    if (!read_copy && lines.length == 0)
        return 0;
    if (*pulled->head.text && !oid_equal(pulled->head, sent->head))
        buffer_printf(&lines, "%s %s commit\n", pulled->head.text, sent->tree.text);
    buffer_printf(&lines, "%s %s tree\n", pulled->tree.text, sent->tree.text);
    return file_replace(path, buffer_bytes(&lines), 0644, err);
}

int pull_log_read(const struct repository *repository, const char *sandbox_id, struct buffer *lines,
                  struct error *err)
{
    AUTO_FREE char *path = log_path(repository, sandbox_id);

    return file_exists(path) ? file_read(path, SIZE_MAX, lines, err) : 0;
}

int pull_log_remove(const struct repository *repository, const char *sandbox_id, struct error *err)
{
    AUTO_FREE char *path = log_path(repository, sandbox_id);

    return tree_remove(path, err);
}
