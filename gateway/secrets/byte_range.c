#include "gateway/secrets/byte_range.h"

#include <string.h>
#include <sys/param.h>

#include "lib/alloc.h"
#include "lib/text.h"

#define UNIT "bytes"
/* Larger than any position that is accepted, and small enough to add a margin to. */
#define UNBOUNDED (INT64_MAX / 2)

/* Azure's header overrides the standard one. */
static const char *const range_headers[] = {"x-ms-range", "Range"};

/* Parses a number that `*text` starts with, and moves past it. */
static bool take_number(const char **text, int64_t *number)
{
    AUTO_FREE char *digits = xstrndup(*text, strspn(*text, DIGITS));

    *text += strlen(digits);
    return text_to_integer(digits, 0, UNBOUNDED - 1, number);
}

static bool take_word(const char **text, const char *word)
{
    if (strncasecmp(*text, word, strlen(word)) != 0)
        return false;
    *text += strlen(word);
    return true;
}

static bool parse_range(const char *text, struct byte_range *range)
{
    range->suffix = 0;
    range->last = UNBOUNDED;
    if (!take_word(&text, UNIT "="))
        return false;
    if (take_word(&text, "-"))
        return take_number(&text, &range->suffix) && range->suffix > 0 && !*text;
    return take_number(&text, &range->first) && take_word(&text, "-") &&
           (!*text || take_number(&text, &range->last)) && !*text && range->first <= range->last;
}

static char *format_widened(const struct byte_range *range)
{
    if (range->suffix)
        return xasprintf(UNIT "=-%ld", range->suffix + range->margin);
    return xasprintf(UNIT "=%ld-%s", MAX(range->first - range->margin, 0),
                     range->last == UNBOUNDED ? "" : DECIMAL(range->last + range->margin));
}

void byte_range_widen(struct byte_range *range, struct http_message *request, int64_t margin)
{
    /* With another method, the range may say where to write. */
    if (request->method != HTTP_GET && request->method != HTTP_HEAD)
        return;
    range->margin = margin;
    http_message_set_header(request, "Request-Range", NULL);
    for (size_t i = 0; i < COUNT(range_headers); i++) {
        AUTO_FREE char *value = xstrdup(http_message_header(request, range_headers[i]));

        /* Some APIs page through items with this header, which cuts nothing in two. */
        if (value && strcasestr(value, UNIT)) {
            bool is_usable = !range->requested && parse_range(value, range);

            range->requested |= is_usable;
            free(value);
            value = is_usable ? format_widened(range) : NULL;
        }
        http_message_set_header(request, range_headers[i], value);
    }
}

/* Sets `*size` to UNBOUNDED if the origin does not know it. */
static bool parse_content_range(const char *text, int64_t *first, int64_t *last, int64_t *size)
{
    *size = UNBOUNDED;
    return take_word(&text, UNIT " ") && take_number(&text, first) && take_word(&text, "-") &&
           take_number(&text, last) && take_word(&text, "/") &&
           (take_word(&text, "*") || take_number(&text, size)) && !*text && *first <= *last &&
           *last < *size;
}

static void describe(const struct byte_range *range, struct http_message *response, int64_t first,
                     int64_t size)
{
    const char *size_text = size == UNBOUNDED ? "*" : DECIMAL(size);
    AUTO_FREE char *value =
        range->to_keep ? xasprintf(UNIT " %ld-%ld/%s", first, first + range->to_keep - 1, size_text)
                       : xasprintf(UNIT " */%s", size_text);

    response->status =
        range->to_keep ? HTTP_STATUS_PARTIAL_CONTENT : HTTP_STATUS_RANGE_NOT_SATISFIABLE;
    free(response->reason);
    response->reason = xstrdup(range->to_keep ? "Partial Content" : "Range Not Satisfiable");
    http_message_set_header(response, "Content-Range", value);
    http_message_set_header(response, "Content-Length", DECIMAL(range->to_keep));
}

static int fail_unsafe(struct error *err)
{
    return fail(err, EPROTO, "the origin sent a range that could hold part of a secret");
}

int byte_range_narrow(struct byte_range *range, struct http_message *response, struct error *err)
{
    const char *value = http_message_header(response, "Content-Range");
    bool is_partial = response->status == HTTP_STATUS_PARTIAL_CONTENT;
    int64_t sent_first, sent_last, size;

    if (!value)
        return is_partial ? fail_unsafe(err) : 0;
    if (!strcasestr(value, UNIT) ||
        !(is_partial || (range->requested && response->status == HTTP_STATUS_OK)))
        return 0;
    if (!parse_content_range(value, &sent_first, &sent_last, &size))
        return fail_unsafe(err);

    /* A range that was asked for in some other way has no margins, so it must be the whole. */
    if (!range->requested)
        return sent_first == 0 && sent_last == size - 1 ? 0 : fail_unsafe(err);

    int64_t safe_first = sent_first == 0 ? 0 : sent_first + range->margin;
    int64_t safe_last = sent_last == size - 1 ? sent_last : sent_last - range->margin;
    int64_t first = range->suffix ? MAX(size - range->suffix, 0) : range->first;
    if (first < size && (first < safe_first || first > safe_last))
        return fail_unsafe(err);
    range->trims = true;
    range->to_receive = sent_last - sent_first + 1;
    range->to_skip = first - sent_first;
    range->to_keep = first < size ? MIN(range->last, safe_last) - first + 1 : 0;
    describe(range, response, first, size);
    return 0;
}

int byte_range_trim(struct byte_range *range, struct buffer *part, bool is_last, struct error *err)
{
    if (!range->trims)
        return 0;
    range->to_receive -= (int64_t)part->length;
    if (range->to_receive < 0 || (is_last && range->to_receive > 0))
        return fail(err, EPROTO, "the origin's reply is not as long as its Content-Range says");

    int64_t skipped = MIN(range->to_skip, (int64_t)part->length);
    buffer_consume(part, skipped);
    range->to_skip -= skipped;
    part->length = MIN(range->to_keep, (int64_t)part->length);
    range->to_keep -= (int64_t)part->length;
    return 0;
}
