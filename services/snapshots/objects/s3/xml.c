#include "services/snapshots/objects/s3/xml.h"

#include <expat.h>
#include <time.h>

#include "lib/alloc.h"
#include "lib/text.h"

struct walk {
    xml_visitor *visit;
    void *context;
    struct buffer text;
};

struct search {
    const char *name;
    char *found;
};

static void on_start(void *walk, const char *name UNUSED, const char **attributes UNUSED)
{
    buffer_done(&((struct walk *)walk)->text);
}

static void on_text(void *walk, const char *text, int length)
{
    buffer_append(&((struct walk *)walk)->text, text, length);
}

static void on_end(void *argument, const char *name)
{
    struct walk *walk = argument;

    walk->visit(walk->context, name, walk->text.data ?: "");
    buffer_done(&walk->text);
}

bool xml_visit(struct bytes document, xml_visitor *visit, void *context)
{
    XML_Parser parser = check_allocation(XML_ParserCreate(NULL));
    struct walk walk = {visit, context};

    XML_SetUserData(parser, &walk);
    XML_SetElementHandler(parser, on_start, on_end);
    XML_SetCharacterDataHandler(parser, on_text);

    bool well_formed =
        XML_Parse(parser, document.data, (int)document.length, true) == XML_STATUS_OK;
    XML_ParserFree(parser);
    buffer_done(&walk.text);
    return well_formed;
}

static void keep_first(void *argument, const char *name, const char *text)
{
    struct search *search = argument;

    if (!search->found && text_equal(name, search->name))
        search->found = xstrdup(text);
}

char *xml_find(struct bytes document, const char *name)
{
    struct search search = {name};

    xml_visit(document, keep_first, &search);
    return search.found;
}

int64_t xml_time_us(const char *text)
{
    struct tm utc = {0};

    return text && strptime(text, "%FT%T", &utc) ? timegm(&utc) * 1000000 : -1;
}
