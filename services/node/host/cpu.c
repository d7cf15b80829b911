#include "services/node/host/cpu.h"

#include <string.h>

#include "lib/alloc.h"
#include "lib/buffer.h"
#include "lib/text.h"
#include "services/node/host/arch.h"

static bool has_word(const char *words, const char *word)
{
    AUTO_FREE char *padded_words = xasprintf(" %s ", words);
    AUTO_FREE char *padded_word = xasprintf(" %s ", word);

    return strstr(padded_words, padded_word);
}

char *cpu_describe_host(void)
{
    AUTO_FCLOSE FILE *cpuinfo = fopen("/proc/cpuinfo", "re");
    AUTO_FREE char *line = NULL;
    AUTO_FREE char *flags = NULL;
    struct buffer description = {0};

    /* An empty line ends the first processor's entry. */
    for (size_t capacity = 0; cpuinfo && getline(&line, &capacity, cpuinfo) > 1;) {
        char *value = strstr(line, ": ");

        if (!value)
            continue;
        value += strlen(": ");
        value[strcspn(value, "\n")] = '\0';
        for (const char *const *key = arch.cpu_keys; *key; key++)
            if (text_after(line, *key))
                buffer_printf(&description, "%s%s", description.length ? "/" : "", value);
        if (!flags && text_after(line, arch.cpu_features_key))
            flags = xstrdup(value);
    }
    for (const char *const *feature = arch.cpu_features; flags && *feature; feature++)
        if (has_word(flags, *feature))
            buffer_printf(&description, " %s", *feature);
    return buffer_take_text(&description);
}

int cpu_check(const char *needed, const char *offered, struct error *err)
{
    AUTO_FREE char *words = xstrdup(needed);
    char *rest = words;
    const char *model = strsep(&rest, " ");

    if (!has_word(offered, model))
        return fail(err, ENOEXEC, "it needs the CPU '%s', and this node's is '%.*s'", model,
                    (int)strcspn(offered, " "), offered);
    for (const char *feature; (feature = strsep(&rest, " "));)
        if (!has_word(offered, feature))
            return fail(err, ENOEXEC, "it needs the CPU feature '%s', which this node lacks",
                        feature);
    return 0;
}
