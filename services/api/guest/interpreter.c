#include "services/api/guest/interpreter.h"

#include <string.h>

json_t *interpreter_environment(const struct target *target)
{
    AUTO_FREE char *text = json_serialize(target->env);

    return json_base64((struct bytes){text, strlen(text)});
}
