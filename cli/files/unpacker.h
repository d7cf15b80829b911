/* Runs unpack.sh in a sandbox, and writes an archive to it. */
#pragma once

#include "cli/files/remote.h"

#define AUTO_UNPACKER AUTO(unpacker_done)

struct unpacker {
    const struct remote *remote;
    struct id session_id;
    char token[80]; /* for attaching to the session */
    struct buffer messages;
    int exit_status;
};

int unpacker_start(struct unpacker *unpacker, const char *to, struct error *err) MUST_CHECK;
/* Fails with -EPIPE if the script has ended, and unpacker_finish then says why. */
int unpacker_write(struct unpacker *unpacker, struct bytes data, struct error *err) MUST_CHECK;
/*
 * Ends the archive, and waits for the script. If the archive was not complete, the script removes
 * what it has unpacked, and fails.
 */
int unpacker_finish(struct unpacker *unpacker, struct error *err) MUST_CHECK;
void unpacker_done(struct unpacker *unpacker);
