/* `berth up`. */
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "cli/client/client.h"
#include "cli/client/node.h"
#include "cli/client/profile.h"
#include "cli/cluster/keys.h"
#include "cli/commands.h"
#include "cli/stack/down.h"
#include "cli/supervisor/host.h"
#include "cli/supervisor/images.h"
#include "cli/supervisor/join.h"
#include "cli/supervisor/state_directory.h"
#include "cli/supervisor/supervisor.h"
#include "common/keeper_client.h"
#include "common/storage/store.h"
#include "common/template.h"
#include "lib/alloc.h"
#include "lib/async/fiber.h"
#include "lib/net/ca_bundle.h"
#include "lib/net/stream.h"
#include "lib/os/file.h"
#include "lib/os/program.h"
#include "lib/service/settings.h"

#define START_TIMEOUT MINUTES(10)
#define POLL_MS 50
#define POLL_BACKOFF 50
#define JOIN_TIMEOUT SECONDS(90)

static struct {
    bool node_is_ready;
    char last_warning[512];
} heard;

/* Also makes this command the stack's client, whatever the environment says. */
static int write_profile(struct error *err)
{
    static char url[128];
    AUTO_FREE char *secrets = state_path(STATE_SECRETS);
    const char *host = setting_text(SETTING_LISTEN);
    struct profile profile = {url, .state = setting_text(SETTING_STATE)};

    if (text_equal(host, "0.0.0.0") || text_equal(host, "::"))
        host = "127.0.0.1";
    FORMAT(url, strchr(host, ':') ? "http://[%s]:%s" : "http://%s:%s", host,
           setting_text(SETTING_PORT));
    TRY(keys_load_secret(secrets, OPERATOR_KEY_FILE, &profile.token, err));
    setting_override(SETTING_URL, url);
    setting_override(SETTING_TOKEN, profile.token);
    return profile_save(&profile, err);
}

/* A warm VM is the proof that guests run. `node` gets the node's record. */
static bool is_ready(const char *since, json_t **node)
{
    json_auto_t *nodes = NULL;
    int64_t warm_vms = 0;
    struct error err;

    if (client_list("/nodes", &nodes, &err) < 0 ||
        client_call((struct api_request){"GET", "/templates/" DEFAULT_TEMPLATE}, &err) < 0)
        return false;
    for (size_t i = 0; i < json_array_size(nodes); i++) {
        json_t *each = json_array_get(nodes, i);

        warm_vms += json_get_integer(each, "warm_vms");
        if (text_equal(json_get_text(each, "id"), setting_rows[SETTING_NODE_ID].default_value)) {
            json_decref(*node);
            *node = json_incref(each);
        }
    }
    return strcmp(json_get_text(*node, "seen_at") ?: "", since) > 0 &&
           !json_get_text(*node, "fault") && (warm_vms > 0 || setting_integer(SETTING_POOL) == 0);
}

/* Reads the log's new lines: to show them, or else to note what they say of the start. */
static int read_log(struct stream *log, bool show, struct error *err)
{
    static const char *const bad_signs[] = {
        " fatal: ", " error: ", ("cannot make a warm VM of " TEMPLATE_PREFIX)};
    struct error end_of_log;

    for (size_t length; stream_require_delimiter(log, "\n", MIB(1), &length, &end_of_log) == 0;
         buffer_consume(&log->input, length)) {
        AUTO_FREE char *line = xstrndup(log->input.data, length - 1);

        if (show)
            fprintf(stderr, "%s\n", line);
        heard.node_is_ready |= strstr(line, NODE_READY_MESSAGE) != NULL;
        if (strstr(line, " warning: ") && strstr(line, " berth"))
            FORMAT(heard.last_warning, "\n%s", strstr(line, " berth") + 1);
        for (size_t i = 0; !show && i < COUNT(bad_signs); i++)
            if (strstr(line, bad_signs[i]) && strstr(line, " berth"))
                return fail(err, EIO, "%s", strstr(line, " berth") + 1);
    }
    return 0;
}

static int await_ready(pid_t supervisor, struct stream *log, const char *since, json_t **node,
                       struct error *err)
{
    int64_t started_at = now_ms(),
            deadline = deadline_in(stack_has_joined() ? JOIN_TIMEOUT : START_TIMEOUT);

    while (stack_has_joined() ? !heard.node_is_ready : !is_ready(since, node)) {
        bool ended = waitpid(supervisor, NULL, WNOHANG) != 0;

        TRY(read_log(log, false, err));
        if (ended || client_caught_signal || now_ms() > deadline)
            return fail(err, EIO, "the stack did not start; see " STATE_LOG " in %s%s",
                        setting_text(SETTING_STATE), heard.last_warning);
        /* On a slow host, asking often would take the CPU that the start needs. */
        fiber_sleep(POLL_MS + (now_ms() - started_at) / POLL_BACKOFF);
    }
    return 0;
}

static void announce(const json_t *node)
{
    if (!node) {
        printf("This host is the node %s of its cluster.\n", setting_text(SETTING_NODE_ID));
        fflush(stdout);
        return;
    }
    printf("Berth is up at %s (%s, %s).\n", setting_text(SETTING_URL),
           json_get_text(node, "runtime"), json_get_text(node, "accelerator"));
    fflush(stdout);
    if (text_equal(json_get_text(node, "accelerator"), "emulated"))
        fputs("Guests are emulated: they compute much more slowly, and QEMU does not treat "
              "emulation as a\n"
              "security boundary. --accelerator kvm refuses to run so.\n",
              stderr);
}

/* The stack is of use even if some stay suspended. */
static void wake_sandboxes(void)
{
    struct error err;

    if (stack_has_joined() || stack_turn("open", &err) == 0)
        return;

    AUTO_FREE char *cause = text_printable(err.message);
    fprintf(stderr, "berth: not every sandbox has woken: %s\n", cause);
}

static int start(bool detach, struct error *err)
{
    AUTO_FREE char *log_path = state_path(STATE_LOG);
    AUTO_STREAM struct stream *log =
        stream_new(open(log_path, O_RDONLY | O_CREAT | O_CLOEXEC, 0600));
    struct timestamp since = timestamp_of(wall_us());
    json_auto_t *node = NULL;
    pid_t supervisor;

    lseek(log->fd, 0, SEEK_END);
    client_catch_signals();
    TRY(supervisor = supervisor_start(err));
    if (await_ready(supervisor, log, since.text, &node, err) < 0) {
        if (waitpid(supervisor, NULL, WNOHANG) == 0 && kill(supervisor, SIGTERM) == 0)
            waitpid(supervisor, NULL, 0);
        return failed(err);
    }
    wake_sandboxes();
    announce(node);
    if (detach)
        return 0;
    while (!client_caught_signal &&
           program_wait(supervisor, deadline_in(POLL_MS), NULL) == -ETIMEDOUT)
        TRY(read_log(log, true, err));
    client_caught_signal = 0;
    return stack_suspend_and_stop(err);
}

static int prepare_stack(struct error *err)
{
    AUTO_FREE char *invite_settings = state_path(STATE_SECRETS "/" INVITE_SETTINGS_FILE);

    /* Settings are not kept, and without these its nodes and snapshots would be out of reach. */
    if (file_exists(invite_settings) && !setting_given(SETTING_ADVERTISE))
        return fail(err, EINVAL,
                    "this stack leads a cluster, so give --advertise and --objects as before; or "
                    "remove %s to run it alone",
                    invite_settings);
    if (setting_given(SETTING_ADVERTISE))
        TRY(keys_check_shared_settings(err));
    TRY(ca_bundle_inline(SETTING_S3_CA, err));
    TRY(host_require_port(err));
    TRY(state_create(err));
    TRY(images_prepare(true, err));
    return write_profile(err);
}

/* It fetches templates from object storage. */
static int prepare_node(const char *invitation, struct error *err)
{
    TRY(state_create(err));
    TRY(join_load_invitation(invitation, err));
    TRY(ca_bundle_inline(SETTING_S3_CA, err));
    return images_prepare(false, err);
}

int command_up(int argc, char **argv, struct error *err)
{
    bool detach = false;
    const char *invitation = NULL;
    const struct usage usage = {
        "sudo berth up [OPTIONS]",
        "Starts PostgreSQL, NATS and every service, and shows their log until it is interrupted."};
    const struct option_row options[] = {
        {"detach", 'd', .flag = &detach,
         .help = "Leave the stack running, and return once sandboxes can be created"},
        {"join", 0, "FILE",
         "Run only a node, of the cluster where berth cluster invite printed this",
         .value = &invitation},
        {0},
    };

    settings_parse(PROGRAM_UP, &usage, options, argc, argv);
    TRY(host_require_root("up", err));
    umask(022);
    for (const struct prerequisite *prerequisite = prerequisites; prerequisite->name;
         prerequisite++)
        if (!prerequisite->for_control_plane || !(invitation || stack_has_joined()))
            TRY(prerequisite->check(err));
    if (state_find(err) == 0 && state_supervisor_pid()) {
        wake_sandboxes(); /* in case a `berth down` was interrupted */
        printf("Berth is up already in %s; sudo berth down stops it, as new settings need.\n",
               setting_text(SETTING_STATE));
        return 0;
    }
    TRY(invitation || stack_has_joined() ? prepare_node(invitation, err) : prepare_stack(err));
    return start(detach, err);
}
