#include "services/api/http/paging.h"

#include <string.h>
#include <sys/param.h>

#include "lib/alloc.h"
#include "lib/digest.h"
#include "services/api/http/input.h"

#define DEFAULT_LIMIT 100
#define MAX_LIMIT 1000
#define MAX_PAGE_SIZE MIB(8)
#define MAX_CURSOR_LENGTH 16384
#define CURSOR_PREFIX "pc1_"

static char *encode_cursor(const struct request *request, const char *key)
{
    AUTO_FREE char *digits = xmalloc(2 * strlen(key) + 1);

    text_hex(digits, key, strlen(key));
    return xasprintf(CURSOR_PREFIX "%s.%.16s", digits, digest_sign(request->http->path, key).text);
}

/* Returns the key, which the caller frees. This does not check that the cursor is valid. */
static char *decode_cursor(const char *cursor)
{
    const char *digits = text_after(cursor, CURSOR_PREFIX) ?: "";
    struct buffer key = {0};

    for (; strspn(digits, HEX_DIGITS) >= 2; digits += 2) {
        char pair[] = {digits[0], digits[1], '\0'};
        char byte = (char)strtol(pair, NULL, 16);

        buffer_append(&key, &byte, 1);
    }
    return buffer_take_text(&key);
}

int page_read(struct request *request, struct page *page, struct error *err)
{
    struct input query = input_of_query(request);
    const char *cursor = "";
    int64_t limit = 0;

    page->request = request;
    page->items = json_array();
    TRY(input_integer(&query, "limit", FIELD_OPTIONAL, 0, UINT16_MAX, &limit, err));
    TRY(input_text(&query, "cursor", FIELD_OPTIONAL, MAX_CURSOR_LENGTH, &cursor, err));
    page->limit = limit ? MIN(limit, MAX_LIMIT) : DEFAULT_LIMIT;
    if (!*cursor)
        return 0;
    page->after = decode_cursor(cursor);

    AUTO_FREE char *expected = encode_cursor(request, page->after);
    if (!text_equal(cursor, expected))
        return input_refuse(&query, "cursor", err, "is not a next_cursor of this collection");
    return 0;
}

int page_append(struct page *page, const char *key, json_t *item, struct error *err)
{
    json_auto_t *owned = item;
    size_t count = json_array_size(page->items);

    page->size += json_dumpb(item, NULL, 0, JSON_COMPACT);
    page->more |= (int64_t)count == page->limit || (count > 0 && page->size > MAX_PAGE_SIZE);
    if (page->more)
        return 0;
    TRY(request_append_item(page->request, page->items, TAKE(owned), err));
    free(page->last_key);
    page->last_key = xstrdup(key);
    return 0;
}

int page_reply(const struct page *page)
{
    struct request *request = page->request;
    AUTO_FREE char *cursor = page->more ? encode_cursor(request, page->last_key) : NULL;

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
        TRY(page_append(page, rows[i].key, json_parse(rows[i].item), err));
    return page_reply(page);
}

void page_done(struct page *page)
{
    free(page->after);
    free(page->last_key);
    json_decref(page->items);
}
