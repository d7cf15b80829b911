#include "lib/regular_expression.h"

#include <regex.h>

#include "lib/cleanup.h"

bool text_matches(const char *text, const char *expression)
{
    AUTO(regfree) regex_t compiled = {0};

    return regcomp(&compiled, expression, REG_EXTENDED | REG_NOSUB) == 0 &&
           regexec(&compiled, text, 0, NULL, 0) == 0;
}
