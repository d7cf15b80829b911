/*
 * Replies with one page of a collection, as {data, next_cursor}. A cursor encodes the page's last
 * key, with a checksum that ties it to the request's path.
 */
#pragma once

#include "db/results.h"
#include "services/api/http/request.h"

#define AUTO_PAGE AUTO(page_done)

struct page {
    struct request *request;
    int64_t limit;
    char *after; /* the last key of the previous page; NULL for the first page */
    json_t *items;
    char *last_key;
    size_t size; /* of the items, as JSON */
    bool more;   /* an item did not fit, so another page follows */
};

/* Reads the query parameters `limit` and `cursor` into a page that is all zeros. */
int page_read(struct request *request, struct page *page, struct error *err) MUST_CHECK;
/* Takes `item`, and adds it if it fits. Offer the items after `after` in order, until `more` is
 * set. */
int page_append(struct page *page, const char *key, json_t *item, struct error *err) MUST_CHECK;
int page_reply(const struct page *page);
/* Returns the rows to read: one more than the limit, which shows whether another page follows. */
struct db_page page_range(const struct page *page);
/* Adds as many of those rows as fit, and replies. */
int page_reply_rows(struct page *page, const struct page_row *rows, struct error *err);
void page_done(struct page *page);
