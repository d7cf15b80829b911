#include "services/api/invocation.h"

#include <string.h>

#define MOST_ARGUMENTS 4096
#define LARGEST_COMMAND 262144

static int read_command(const struct input *body, struct list *argv, struct error *err)
{
    struct input command;
    size_t size = 0;
    int count;

    TRY(input_decode_twin(body, "command", err));
    TRY(count = input_array(body, "command", MOST_ARGUMENTS, &command, err));
    for (int i = 0; i < count; i++) {
        const char *argument;

        TRY(input_text(&command, DECIMAL(i), MUST, LARGEST_COMMAND, &argument, err));
        size += strlen(argument);
        list_add(argv, argument);
    }
    if (count == 0 || !*(char *)argv->items[0])
        return input_refuse(body, "command", err,
                            "must name a program, as in [\"sh\", \"-c\", \"…\"]");
    return size > LARGEST_COMMAND
               ? input_refuse(body, "command", err, "must be at most %d bytes", LARGEST_COMMAND)
               : 0;
}

static int read_terminal(const struct input *body, struct process_start *start, struct error *err)
{
    struct input pty;

    TRY(input_object(body, "pty", &pty, err));
    TRY(input_integer(&pty, "cols", pty.object ? MUST : MAY, 1, UINT16_MAX, &start->columns, err));
    return input_integer(&pty, "rows", pty.object ? MUST : MAY, 1, UINT16_MAX, &start->rows, err);
}

void invocation_inherit(struct invocation *invocation, const struct target *target)
{
    const char *name;
    json_t *value;

    json_object_foreach (target->env, name, value)
        list_add_format(&invocation->env, "%s=%s", name, json_string_value(value));
}

int invocation_read(struct request *request, const struct target *target,
                    struct invocation *invocation, struct error *err)
{
    struct process_start *start = &invocation->start;
    struct input body = input_of_body(request);

    invocation_inherit(invocation, target);
    TRY(read_command(&body, &invocation->argv, err));
    TRY(input_decode_twin(&body, "env", err));
    TRY(input_environment(&body, "env", &invocation->env, err));
    TRY(input_raw_text(&body, "cwd", MAY, LONGEST_PATH, &start->cwd, err));
    TRY(input_text(&body, "user", MAY, LONGEST_USER, &start->user, err));
    TRY(input_duration(&body, "timeout", MAY, &start->timeout_ms, err));
    start->argv = list_array(&invocation->argv);
    start->env = list_array(&invocation->env);
    return read_terminal(&body, start, err);
}

void invocation_done(struct invocation *invocation)
{
    list_done(&invocation->argv);
    list_done_owning(&invocation->env);
}
