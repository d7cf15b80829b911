/* Resolves paths on a disk image as the guest's kernel would, with a guest user's permissions. */
#pragma once

#include "lib/net/stream.h"
#include "lib/os/users.h"
#include "schemas/codec/record.h"
#include "services/snapshots/reader/disk.h"

/* The reader's connection, and the state of the current request. */
struct session {
    struct stream *stream;
    void *request;
    const char *error_field; /* the field of the request that a failure is attributed to */
    struct disk *disk;
    int other_disk_fd; /* the disk that file_diff compares with */
    struct user user;
    char path[PATH_MAX]; /* absolute; during a walk, the path of the current file */
};

/* Whether to follow a symbolic link that is the last component of a path. */
enum last_link { KEEP_LINK, FOLLOW_LINK };

/* Sets the session's user and path. Later failures are attributed to the request's path. */
int session_set_path(struct session *session, const struct place *place, struct error *err)
    MUST_CHECK;
/* Truncates the session's path to `length`, and appends `name` as a new component. */
int session_enter_child(struct session *session, size_t length, const char *name, struct error *err)
    MUST_CHECK;

/* Finds the file at an absolute path. If `user` is NULL, permissions are not checked. */
int path_resolve(struct disk *disk, const struct user *user, const char *path, enum last_link last,
                 struct file *file, struct error *err) MUST_CHECK;
/* Checks the file's mode bits. `access` is R_OK, X_OK or both. A NULL user means root. */
bool user_can_access(const struct user *user, const struct file *file, unsigned access);
