/* Finding a file on a disk as the guest's kernel would, for one of the guest's users. */
#pragma once

#include "lib/net/stream.h"
#include "lib/os/users.h"
#include "schemas/codec/record.h"
#include "services/snapshots/reader/disk.h"

/* A connection to the reader, and the request in hand. */
struct visit {
    struct stream *stream;
    void *request;
    const char *faulty_field;
    struct disk *disk;
    struct user user;
    char path[PATH_MAX]; /* absolute; a walk keeps it at the file in hand */
};

enum last_link { KEEP_LINK, FOLLOW_LINK };

/* Sets the user and the path. From here on a failure is put down to the path. */
int visit_place(struct visit *visit, const struct place *place, struct error *err) MUST_CHECK;
/* Cuts the path back to `length`, and goes down to `name` from there. */
int visit_child(struct visit *visit, size_t length, const char *name, struct error *err) MUST_CHECK;

/* `user` is NULL for root. */
int path_find(struct disk *disk, const struct user *user, const char *path, enum last_link last,
              struct file *file, struct error *err) MUST_CHECK;
/* `access` is R_OK, X_OK or both. */
bool user_may(const struct user *user, const struct file *file, unsigned access);
