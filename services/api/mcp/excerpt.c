#include "services/api/mcp/excerpt.h"

#include <string.h>
#include <sys/param.h>

#define HALF (EXCERPT_SIZE / 2)

void excerpt_add(struct excerpt *excerpt, struct bytes data)
{
    size_t to_start = MIN(HALF - excerpt->start.length, data.length);

    buffer_append(&excerpt->start, data.data, to_start);
    buffer_append(&excerpt->end, (const char *)data.data + to_start, data.length - to_start);
    if (excerpt->end.length <= HALF)
        return;
    excerpt->omitted += (int64_t)(excerpt->end.length - HALF);
    buffer_consume(&excerpt->end, excerpt->end.length - HALF);
}

void excerpt_add_text(struct excerpt *excerpt, const char *text)
{
    if (text)
        excerpt_add(excerpt, (struct bytes){text, strlen(text)});
}

char *excerpt_text(const struct excerpt *excerpt)
{
    struct buffer text = {0};

    buffer_append(&text, excerpt->start.data, excerpt->start.length);
    if (excerpt->omitted)
        buffer_printf(&text, "\n[… %ld bytes cut …]\n", excerpt->omitted);
    buffer_append(&text, excerpt->end.data, excerpt->end.length);
    /*
     * A NUL would end the text, so replace it with an invalid byte, which is later shown as U+FFFD.
     */
    for (size_t i = 0; i < text.length; i++)
        text.data[i] = (char)(text.data[i] ?: 0xff);
    return buffer_take_text(&text);
}

void excerpt_done(struct excerpt *excerpt)
{
    buffer_done(&excerpt->start);
    buffer_done(&excerpt->end);
}
