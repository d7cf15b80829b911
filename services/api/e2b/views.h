/* E2B's routes that get and list sandboxes, and helpers that its other control routes share. */
#pragma once

#include "db/sandbox_views.h"
#include "services/api/http/input.h"

/* A page in E2B's form: an array, and a header that says where the next one starts. */
struct e2b_page {
    int64_t limit;
    const char *after;
};

int e2b_get(struct request *request, struct error *err);
int e2b_list(struct request *request, struct error *err);

/* Loads the caller's sandbox that the request's path names. */
int e2b_load(struct request *request, struct id *sandbox_id, struct e2b_sandbox_row **row,
             struct error *err) MUST_CHECK;
/*
 * Grants the caller's key tokens for the sandbox. Sets `*view` to a new reference to what a client
 * needs to connect to it.
 */
int e2b_connection_view(const struct request *request, const char *sandbox_id, const char *template,
                        json_t **view, struct error *err) MUST_CHECK;

int e2b_page_read(struct request *request, struct e2b_page *page, struct error *err) MUST_CHECK;
/* Returns the rows to read: one more than the limit, which shows whether another page follows. */
struct db_page e2b_page_range(const struct e2b_page *page);
int e2b_page_reply(struct request *request, const struct e2b_page *page,
                   const struct page_row *rows, struct error *err);
/* Refuses the request if any of these fields is set to anything but null or an empty array. */
int e2b_refuse_unsupported(const struct input *input, const char *const *names, struct error *err)
    MUST_CHECK;
