#include "lib/enum.h"

#include <assert.h>

#include "lib/list.h"
#include "lib/text.h"

const char *enum_name(const struct enum_type *type, unsigned value)
{
    assert(value <= array_length(type->names));
    return value ? type->names[value - 1] : NULL;
}

unsigned enum_parse(const struct enum_type *type, const char *name)
{
    for (unsigned i = 0; type->names[i]; i++)
        if (text_equal(type->names[i], name))
            return i + 1;
    return 0;
}
