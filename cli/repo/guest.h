/* Runs the files of scripts/ in a sandbox, and reads its files. All that comes back is bounded. */
#pragma once

#include "cli/repo/repository.h"

/* In the home directory. docs/internals/repositories.md says what it holds. */
#define GUEST_STATE_DIRECTORY ".berth"
/* Stands for an empty id or name in the scripts' arguments and output. */
#define GUEST_NONE "-"

/* Where a guest's bytes go. If both are set, `buffer` gets the first line and `file` the rest. */
struct guest_output {
    FILE *file;
    struct buffer *buffer;
    int64_t maximum;         /* more than this fails with -EFBIG */
    int64_t length;          /* received so far */
    struct buffer *messages; /* unless NULL, gets the start of a script's standard error */
};

/*
 * Runs a script in the user's home directory. If it fails, the error has what it printed on
 * standard error. One that is not `interruptible` takes a second signal to interrupt. A script that
 * is interrupted goes on in the sandbox.
 */
int guest_run_script(const char *sandbox_id, const char *name, const char *const *arguments,
                     bool interruptible, struct guest_output *output, struct error *err) MUST_CHECK;
/* Fails with -ENOENT if there is no such file. */
int guest_download(const char *sandbox_id, const char *path, struct guest_output *output,
                   struct error *err) MUST_CHECK;
/*
 * Reads what the sandbox was last sent of the repository at `path`. Its tree is empty if nothing
 * was. The ids are well formed, but a guest may name any object, or none that exists.
 */
int guest_read_sent(const char *sandbox_id, const char *path, struct work_state *sent,
                    struct error *err) MUST_CHECK;
/* Makes the sandbox's commands start in the directory that a script has printed. */
int guest_set_directory(const char *sandbox_id, struct buffer *printed, struct error *err)
    MUST_CHECK;
