#include "services/api/http/paging.h"

#include <string.h>

#include "lib/alloc.h"
#include "lib/digest.h"
#include "services/api/http/input.h"

#define DEFAULT_LIMIT 100
#define MAX_LIMIT 1000
#define MAX_PAGE_SIZE MIB(8)
#define MAX_CURSOR_LENGTH 16384
#define CURSOR_PREFIX "pc1_"

static char *cursor_for(const struct request *request, const char *key)
{
    AUTO_FREE char *digits = xmalloc(2 * strlen(key) + 1);

    text_hex(digits, key, strlen(key));
    return xasprintf(CURSOR_PREFIX "%s.%.16s", digits, digest_sign(request->http->path, key).text);
}

int page_read(struct request *request, struct page *page, struct error *err)
{
    struct input query = input_of_query(request);
    AUTO_BUFFER struct buffer key = {0};
    const char *cursor = "";

    page->request = request;
    page->items = json_array();
    TRY(input_integer(&query, "limit", MAY, 0, UINT16_MAX, &page->limit, err));
    TRY(input_text(&query, "cursor", MAY, MAX_CURSOR_LENGTH, &cursor, err));
    page->limit = page->limit > MAX_LIMIT ? MAX_LIMIT : page->limit ?: DEFAULT_LIMIT;
    if (!*cursor)
        return 0;

    for (const char *at = text_after(cursor, CURSOR_PREFIX) ?: ""; strspn(at, HEX_DIGITS) >= 2;
         at += 2)
        buffer_append(&key, &(char){(char)strtol((char[]){at[0], at[1], '\0'}, NULL, 16)}, 1);
    page->after = buffer_take_text(&key);

    AUTO_FREE char *genuine = cursor_for(request, page->after);
    return text_equal(cursor, genuine)
               ? 0
               : input_refuse(&query, "cursor", err, "is not a next_cursor of this collection");
}

int page_add(struct page *page, const char *key, json_t *item, struct error *err)
{
    json_auto_t *owned = item;
    size_t count = json_array_size(page->items);

    page->size += json_dumpb(item, NULL, 0, JSON_COMPACT);
    page->more |= (int64_t)count == page->limit || (count > 0 && page->size > MAX_PAGE_SIZE);
    if (page->more)
        return 0;
    TRY(request_gather(page->request, page->items, TAKE(owned), err));
    free(page->last_key);
    page->last_key = xstrdup(key);
    return 1;
}

int page_reply(const struct page *page)
{
    struct request *request = page->request;
    AUTO_FREE char *cursor = page->more ? cursor_for(request, page->last_key) : NULL;

    return reply_json(request, 200,
                      json_pack("{s:O,s:s?}", "data", page->items, "next_cursor", cursor));
}

struct db_page page_range(const struct page *page)
{
    return (struct db_page){page->after, page->limit + 1};
}

int page_reply_rows(struct page *page, const struct page_row *rows, struct error *err)
{
    for (size_t i = 0; i < db_row_count(rows) && !page->more; i++)
        TRY(page_add(page, rows[i].key, json_parse(rows[i].item), err));
    return page_reply(page);
}

void page_done(struct page *page)
{
    free(page->after);
    free(page->last_key);
    json_decref(page->items);
}
