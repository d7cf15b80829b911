/* `berth stats`: prints a sandbox's CPU, memory and network use. */
#include "cli/client/client.h"
#include "cli/client/lookup.h"
#include "cli/client/table.h"
#include "cli/commands.h"

static int print_stats(void *as_json, const char *id UNUSED, const json_t *stats, struct error *err)
{
    if (*(bool *)as_json)
        json_dumpf(stats, stdout, JSON_COMPACT | JSON_ENSURE_ASCII);
    else
        printf("cpu %.2f s  memory %ld of %ld MiB  tasks %ld  sent %ld B  received %ld B",
               (double)json_get_integer(stats, "cpu_usage_usec") / 1e6,
               json_get_integer(stats, "memory_current") / MIB(1),
               json_get_integer(stats, "memory_max") / MIB(1),
               json_get_integer(stats, "pids_current"), json_get_integer(stats, "network_tx_bytes"),
               json_get_integer(stats, "network_rx_bytes"));
    return finish_line(err);
}

int command_stats(struct invocation *invocation, struct error *err)
{
    bool as_json = false, follow = false;
    const struct usage usage = {"berth stats [OPTIONS] SANDBOX",
                                "Prints a running sandbox's CPU, memory and network use.",
                                .min_operands = 1, .max_operands = 1};
    const struct option_row options[] = {
        {"follow", 'f', .flag = &follow, .help = "Print a new line every second"},
        JSON_OPTION(as_json),
        {0}};
    const char *const *operands = command_parse(invocation, &usage, options);
    json_auto_t *stats = NULL;
    struct id id;

    TRY(sandbox_resolve(operands[0], &id, err));
    if (!follow) {
        TRY(client_call(
            (struct api_request){"GET", API_PATH("/sandboxes/%s/stats", id.text), .reply = &stats},
            err));
        return print_stats(&as_json, NULL, stats, err);
    }

    int result =
        client_call((struct api_request){"GET", API_PATH("/sandboxes/%s/metrics-stream", id.text),
                                         .on_event = print_stats, .context = &as_json},
                    err);
    return result == -EPIPE ? 0 : result;
}
