/* `berth stats`. */
#include "cli/client/sandbox.h"
#include "cli/client/table.h"
#include "cli/commands.h"
#include "lib/service/settings.h"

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
    return putchar('\n') == EOF || fflush(stdout) != 0 ? fail_errno(err, "write") : 0;
}

int command_stats(int argc, char **argv, struct error *err)
{
    bool as_json = false, follow = false;
    const struct usage usage = {"berth stats [OPTIONS] SANDBOX",
                                "Prints what a running sandbox uses.", 1, 1};
    const struct option_row options[] = {
        {"follow", 'f', .flag = &follow, .help = "Again each second"}, JSON_OPTION(as_json), {0}};
    const char *const *operands = settings_parse(PROGRAM_CLIENT, &usage, options, argc, argv);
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
