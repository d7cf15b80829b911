/* The requests that look at or rearrange files. */
#pragma once

#include "guest/agent/system/user.h"

#define AUTO_SITE AUTO(site_done)

/* A `place`, worked out. */
struct site {
    struct user user;
    char *path;
};

/* From here on a failure of the call is put down to its path. */
int site_find(struct call *call, const struct place *place, struct site *site, struct error *err)
    MUST_CHECK;
void site_done(struct site *site);

int serve_file_stat(struct call *call, struct error *err);
int serve_file_list(struct call *call, struct error *err);
int serve_file_mkdir(struct call *call, struct error *err);
int serve_file_remove(struct call *call, struct error *err);
int serve_file_rename(struct call *call, struct error *err);
