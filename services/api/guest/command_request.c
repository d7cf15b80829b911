#include "services/api/guest/command_request.h"

#include <string.h>

#define MAX_ARGUMENTS 4096
#define MAX_COMMAND_SIZE 262144

int command_request_read_arguments(struct command_request *command, const struct input *input,
                                   const char *name, struct error *err)
{
    struct input arguments;
    size_t size = 0;

    TRY(input_items(input, name, MAX_ARGUMENTS, &arguments, err));
    for (int i = 0; i < input_count(&arguments); i++) {
        const char *argument;

        TRY(input_text(&arguments, DECIMAL(i), FIELD_REQUIRED, MAX_COMMAND_SIZE, &argument, err));
        size += strlen(argument);
        list_add(&command->argv, argument);
    }
    if (size > MAX_COMMAND_SIZE)
        return input_refuse(input, name, err, "must be at most %d bytes", MAX_COMMAND_SIZE);
    return 0;
}

static int read_command(const struct input *body, struct command_request *command,
                        struct error *err)
{
    TRY(input_decode_base64_variant(body, "command", err));
    TRY(command_request_read_arguments(command, body, "command", err));
    if (command->argv.count > 0 && *(char *)command->argv.items[0])
        return 0;
    return input_refuse(body, "command", err, "must name a program, as in [\"sh\", \"-c\", \"…\"]");
}

static int read_terminal(const struct input *body, struct process_start *start, struct error *err)
{
    struct input pty;

    TRY(input_object(body, "pty", &pty, err));
    TRY(input_integer(&pty, "cols", pty.object ? FIELD_REQUIRED : FIELD_OPTIONAL, 1, UINT16_MAX,
                      &start->columns, err));
    return input_integer(&pty, "rows", pty.object ? FIELD_REQUIRED : FIELD_OPTIONAL, 1, UINT16_MAX,
                         &start->rows, err);
}

void command_request_inherit_env(struct command_request *command, const struct target *target)
{
    const char *name;
    json_t *value;

    json_object_foreach (target->env, name, value)
        list_add_format(&command->env, "%s=%s", name, json_string_value(value));
}

int command_request_read(struct request *request, const struct target *target,
                         struct command_request *command, struct error *err)
{
    struct process_start *start = &command->start;
    struct input body = input_of_body(request);

    command_request_inherit_env(command, target);
    TRY(read_command(&body, command, err));
    TRY(input_decode_base64_variant(&body, "env", err));
    TRY(input_environment(&body, "env", &command->env, err));
    TRY(input_raw_text(&body, "cwd", FIELD_OPTIONAL, MAX_PATH_LENGTH, &start->cwd, err));
    TRY(input_text(&body, "user", FIELD_OPTIONAL, MAX_USER_LENGTH, &start->user, err));
    TRY(input_duration(&body, "timeout", FIELD_OPTIONAL, &start->timeout_ms, err));
    start->argv = list_array(&command->argv);
    start->env = list_array(&command->env);
    return read_terminal(&body, start, err);
}

void command_request_done(struct command_request *command)
{
    list_done(&command->argv);
    list_done_owning(&command->env);
}
