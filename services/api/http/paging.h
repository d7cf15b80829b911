/*
 * Pages of a collection, {data, next_cursor}. A cursor is the last key, bound to the request's
 * path.
 */
#pragma once

#include "db/results.h"
#include "services/api/http/request.h"

#define AUTO_PAGE AUTO(page_done)

struct page {
    struct request *request;
    int64_t limit;
    char *after; /* the last key of the page before; NULL on the first */
    json_t *items;
    char *last_key;
    size_t size;
    bool more;
};

int page_read(struct request *request, struct page *page, struct error *err) MUST_CHECK;
/* Offer items in order, from after `after`, until this returns 0. Takes `item`. */
int page_add(struct page *page, const char *key, json_t *item, struct error *err) MUST_CHECK;
int page_reply(const struct page *page);
/* Returns the rows to read: one more than the limit, which shows whether another page follows. */
struct db_page page_range(const struct page *page);
/* Adds as many of those rows as fit, and replies. */
int page_reply_rows(struct page *page, const struct page_row *rows, struct error *err);
void page_done(struct page *page);
