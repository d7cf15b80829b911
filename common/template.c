#include "common/template.h"

#include "lib/text.h"

const char *const built_in_templates[] = {DEFAULT_TEMPLATE, "base",   "code-interpreter-v1",
                                          "systemd",        "docker", "desktop",
                                          "image-importer", NULL};

const char *template_built_in(const char *reference)
{
    for (const char *const *name = built_in_templates; *name; name++) {
        const char *rest = text_after(reference, *name);

        if (text_equal(rest, "") || text_equal(rest, ":" DEFAULT_TAG))
            return *name;
    }
    return NULL;
}
