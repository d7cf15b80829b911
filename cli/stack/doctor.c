/* `berth doctor`: checks the host, the stack and its images, and prints one line for each check. */
#include "cli/client/client.h"
#include "cli/client/progress.h"
#include "cli/commands.h"
#include "cli/stack/host_advice.h"
#include "cli/supervisor/host.h"
#include "cli/supervisor/images.h"
#include "cli/supervisor/join.h"
#include "cli/supervisor/state_directory.h"

static bool check_host(void)
{
    bool healthy = true;

    for (const struct prerequisite *prerequisite = prerequisites; prerequisite->name;
         prerequisite++) {
        struct error err;
        bool met = (prerequisite->for_control_plane && stack_has_joined()) ||
                   prerequisite->check(&err) == 0;

        printf("%-7s %s%s%s\n", met ? "ok" : "FAILED", prerequisite->name, met ? "" : ": ",
               met ? "" : err.message);
        healthy &= met;
    }
    return healthy;
}

static int list_stale_images(json_t **stale, struct error *err)
{
    SHOW_PROGRESS("Comparing the images with the package lists");

    return images_list_stale(stale, err);
}

static void check_images(void)
{
    json_auto_t *stale = NULL;
    struct error err;
    const char *name;
    json_t *reason;

    if (list_stale_images(&stale, &err) < 0)
        printf("unknown the guest kernel and the built-in templates: %s\n", err.message);
    else if (json_object_size(stale) == 0)
        puts("ok      the guest kernel and the built-in templates");
    json_object_foreach (stale, name, reason)
        printf("stale   %s: %s; run sudo berth refresh\n", name, json_string_value(reason));
}

static void print_advice(void)
{
    puts("\nFor tenants who do not trust each other:");
    for (const struct advice *advice = host_advice; advice->goal; advice++)
        if (advice->is_followed())
            printf("ok      %s\n", advice->goal);
        else
            printf("advice  see that %s: %s\n", advice->goal, advice->remedy);
}

/* A host that has joined a cluster has no API key with which to ask about its node's health. */
static bool check_joined_node(void)
{
    bool is_running = state_supervisor_pid() != 0;

    puts(is_running ? "ok      this host's node is running; berth node ls on the cluster's first "
                      "host shows its health"
                    : "FAILED  this host's node is not running; run sudo berth up --detach");
    return is_running;
}

static bool check_stack(void)
{
    json_auto_t *nodes = NULL;
    struct error err;
    json_t *node;
    size_t index;
    bool healthy = client_list("/nodes", &nodes, &err) == 0;

    if (!healthy && err.code == ENOENT && stack_has_joined())
        return check_joined_node();
    printf("%-7s the API%s%s\n", healthy ? "ok" : "FAILED", healthy ? "" : ": ",
           healthy ? "" : err.message);
    json_array_foreach (nodes, index, node) {
        const char *fault = json_get_text(node, "fault");
        bool ready = !fault && !text_equal(json_get_text(node, "state"), "lost");

        printf("%-7s node %s is %s: %s, %s, %ld warm\n", ready ? "ok" : "FAILED",
               json_get_text(node, "id"), json_get_text(node, "state"),
               json_get_text(node, "runtime"), json_get_text(node, "accelerator"),
               json_get_integer(node, "warm_vms"));
        if (fault)
            printf("        fault: %s\n", fault);
        printf("        why: %s\n", json_get_text(node, "runtime_reason"));
        healthy &= ready;
    }
    return healthy;
}

int command_doctor(struct invocation *invocation, struct error *err UNUSED)
{
    const struct usage usage = {
        "berth doctor [OPTIONS]",
        "Checks that this host can run a stack and that the stack is healthy, and shows which\n"
        "runtime each node chose. Stale images and advice for production do not count as "
        "failures."};

    images_parse_options(&usage, invocation->argc, invocation->argv);

    bool host_is_ready = check_host();
    bool stack_is_healthy = check_stack();
    check_images();
    print_advice();
    if (!host_is_ready || !stack_is_healthy)
        invocation->exit_status = EXIT_FAILURE;
    return 0;
}
