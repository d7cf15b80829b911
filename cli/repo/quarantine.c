#include "cli/repo/quarantine.h"

#include <string.h>
#include <sys/stat.h>

#include "cli/repo/guest.h"
#include "lib/alloc.h"
#include "lib/os/file.h"
#include "lib/text.h"

#define MAX_PACK_SIZE MIB(4096)
/* A pack that has only its header and checksum is this long, with SHA-256. */
#define MAX_EMPTY_PACK_SIZE 44
#define PACK_NAME "pack/incoming"

/* A scratch directory is directly inside the repository's object directory. */
#define ALTERNATES "../..\n"

static int make_directory(struct quarantine *quarantine, struct repository *repository,
                          struct error *err)
{
    TRY(repository_scratch(repository, "objects", &quarantine->directory, err));
    quarantine->git = (struct git){repository->top, .quarantine = quarantine->directory};

    AUTO_FREE char *packs = xasprintf("%s/pack", quarantine->directory);
    AUTO_FREE char *info = xasprintf("%s/info", quarantine->directory);
    AUTO_FREE char *alternates = xasprintf("%s/alternates", info);
    TRY(directory_make(packs, 0700, err));
    TRY(directory_make(info, 0700, err));
    return file_replace(alternates, (struct bytes){ALTERNATES, strlen(ALTERNATES)}, 0600, err);
}

/* Writes the pack to `path`, and gives the ids that come before it. */
static int download(struct quarantine *quarantine, const struct repository *repository,
                    const char *sandbox_id, const char *const *request, const char *path,
                    struct error *err)
{
    AUTO_OWNING_LIST struct list arguments = {0};
    AUTO_BUFFER struct buffer line = {0};
    AUTO_FCLOSE FILE *pack = fopen(path, "we");

    if (!pack)
        return fail_errno(err, "%s", path);
    list_add(&arguments, xstrdup(repository->path));
    list_add_copies(&arguments, request);

    struct guest_output output = {pack, &line, MAX_PACK_SIZE, .messages = &quarantine->messages};
    TRY(guest_run_script(sandbox_id, "send.sh", list_array(&arguments), true, &output, err));
    if (fflush(pack) != 0)
        return fail_errno(err, "%s", path);
    if (output.length == 0 && repository->parent)
        return 0;

    char *rest = line.data;
    const char *head = strsep(&rest, " ");
    quarantine->head = oid_parse(head);
    quarantine->tree = oid_parse(strsep(&rest, "\n"));
    if (!*quarantine->tree.text || (!*quarantine->head.text && !text_equal(head, GUEST_NONE)))
        return fail(err, EBADMSG, "the sandbox did not answer with a commit and a tree");
    return 0;
}

static int check(struct quarantine *quarantine, const char *pack, struct error *err)
{
    const struct git *git = &quarantine->git;
    AUTO_FREE char *revisions = xasprintf("%s\n%s\n", quarantine->tree.text, quarantine->head.text);
    struct oid head, tree;

    TRY(git_read_oid(git, TEXTS("index-pack", "--strict", pack), &quarantine->pack, err));
    git_resolve_all(git, (struct git_lookup[]){{quarantine->head.text, "commit", &head},
                                               {quarantine->tree.text, "tree", &tree},
                                               {0}});
    if (!oid_equal(head, quarantine->head) || !oid_equal(tree, quarantine->tree))
        return fail(err, EBADMSG, "its commit or its tree is missing");
    return git_run(git, TEXTS("rev-list", "--objects", "--quiet", "--stdin", "--not", "--all"),
                   revisions, NULL, err);
}

int quarantine_receive(struct quarantine *quarantine, struct repository *repository,
                       const char *sandbox_id, const char *const *request, struct error *err)
{
    TRY(make_directory(quarantine, repository, err));

    AUTO_FREE char *pack = xasprintf("%s/" PACK_NAME ".pack", quarantine->directory);
    TRY(download(quarantine, repository, sandbox_id, request, pack, err));
    if (*quarantine->tree.text && check(quarantine, pack, err) < 0)
        return fail_context(err, "what the sandbox sent was refused");
    return 0;
}

int quarantine_accept(const struct quarantine *quarantine, const struct repository *repository,
                      struct error *err)
{
    AUTO_FREE char *pack = xasprintf("%s/" PACK_NAME ".pack", quarantine->directory);
    AUTO_FREE char *packs = xasprintf("%s/pack", repository->objects);
    struct stat status;

    if (stat(pack, &status) < 0)
        return fail_errno(err, "%s", pack);
    if (status.st_size <= MAX_EMPTY_PACK_SIZE)
        return 0;
    TRY(file_flush(pack, err));
    TRY(directory_make(packs, 0777, err));
    /* Git finds a pack by its index, so that comes last. */
    for (const char *const *suffix = TEXTS("pack", "idx"); *suffix; suffix++) {
        AUTO_FREE char *from = xasprintf("%s/" PACK_NAME ".%s", quarantine->directory, *suffix);
        AUTO_FREE char *to = xasprintf("%s/pack-%s.%s", packs, quarantine->pack.text, *suffix);

        if (!file_exists(to) && rename(from, to) < 0)
            return fail_errno(err, "%s", to);
    }
    return 0;
}

void quarantine_done(struct quarantine *quarantine)
{
    free(quarantine->directory);
    buffer_done(&quarantine->messages);
}
