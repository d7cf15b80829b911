/*
 * `berth cluster`: writes the settings of a cluster whose services are run by something other than
 * `berth up`, such as Compose, Kubernetes or systemd.
 */
#include <string.h>
#include <sys/stat.h>

#include "cli/cluster/certificate.h"
#include "cli/cluster/keys.h"
#include "cli/cluster/nats_auth.h"
#include "cli/commands.h"
#include "cli/supervisor/host.h"
#include "cli/supervisor/images.h"
#include "cli/supervisor/services.h"
#include "cli/supervisor/state_directory.h"
#include "cli/supervisor/store.h"
#include "lib/alloc.h"
#include "lib/net/ca_bundle.h"
#include "lib/os/file.h"
#include "lib/text.h"

#define DATABASE_USER "berth"

static int write_file(const char *directory, const char *name, const struct buffer *content,
                      struct error *err)
{
    AUTO_FREE char *path = xasprintf("%s/%s", directory, name);

    return file_replace_durably(path, buffer_bytes(content), 0600, err);
}

/* Writes NAME.env for each service berth-NAME of a node, or else of the control plane. */
static int write_services(const char *directory, bool for_node, struct error *err)
{
    for (const struct service *service = services; service->name; service++) {
        AUTO_FREE char *name = xasprintf("%s.env", text_after(service->name, "berth-"));
        AUTO_BUFFER struct buffer text = {0};

        if (service_runs_on_node(service) != for_node)
            continue;
        if (!for_node)
            keys_set_control_plane_credentials(service->program);
        TRY(settings_write(&text, service->program, err));
        if (text.length > 0)
            TRY(write_file(directory, name, &text, err));
    }
    return 0;
}

static int set_up_nats(const char *directory, const char *keys, struct error *err)
{
    AUTO_FREE char *destination = xasprintf("%s/nats", directory);
    AUTO_BUFFER struct buffer configuration = {0};

    TRY(keys_configure_public_nats(keys, destination, ".", &configuration, err));
    buffer_printf(&configuration, "jetstream: enabled\n");
    nats_auth_configure(&configuration);
    return write_file(destination, "server.conf", &configuration, err);
}

static int set_up_database(const char *directory, const char *keys, const char *host,
                           struct error *err)
{
    AUTO_FREE char *destination = xasprintf("%s/postgres", directory);
    AUTO_BUFFER struct buffer line = {0};
    AUTO_FREE char *ca_path = NULL;
    const char *password;

    if (certificate_issue(keys, host, destination, &ca_path, err) < 0)
        return fail_context(err, "--database-host");
    TRY(keys_load_secret(keys, "database-password", &password, err));
    setting_take(SETTING_DATABASE_CA, TAKE(ca_path));
    setting_take(SETTING_DATABASE_URL,
                 xasprintf("postgresql://" DATABASE_USER ":%s@%s/berth?sslmode=verify-full",
                           password, host));
    buffer_printf(&line, "%s", password);
    return write_file(destination, "password", &line, err);
}

static int command_cluster_init(struct invocation *invocation, struct error *err)
{
    const char *database_host = NULL;
    const struct usage usage = {
        "berth cluster init [OPTIONS] DIR",
        "Writes a new cluster's keys, the settings of each control plane service, and the files\n"
        "of its NATS and PostgreSQL servers into DIR. Running it again keeps the existing keys.",
        .min_operands = 1, .max_operands = 1};
    const struct option_row options[] = {
        {"database-host", 0, "HOST,...",
         "Generate a password and a certificate for PostgreSQL on these hosts",
         .value = &database_host},
        {0},
    };
    const char *directory =
        settings_parse(PROGRAM_INIT, &usage, options, invocation->argc, invocation->argv)[0];
    AUTO_FREE char *keys = xasprintf("%s/secrets", directory);

    setting_required(SETTING_ADVERTISE);
    if (!database_host == !setting_given(SETTING_DATABASE_URL))
        usage_error("give one of --database-host and --database-url");
    TRY(keys_check_shared_settings(err));
    TRY(directory_make_durably(directory, 0700, err));
    TRY(keys_load(keys, err));
    TRY(set_up_nats(directory, keys, err));
    if (database_host)
        TRY(set_up_database(directory, keys, database_host, err));
    TRY(ca_bundle_inline(SETTING_DATABASE_CA, err));
    TRY(write_services(directory, false, err));
    return keys_write_invite_settings(keys, err);
}

static int command_cluster_invite(struct invocation *invocation, struct error *err)
{
    const char *from = NULL, *into = NULL, *state = NULL;
    const struct usage usage = {
        "berth cluster invite [OPTIONS] NODE > FILE",
        "Prints the settings of a new node, for berth up --join FILE. They contain secrets.",
        .min_operands = 1, .max_operands = 1};
    const struct option_row options[] = {
        {"from", 0, "FILE",
         "secrets/" INVITE_SETTINGS_FILE " from berth cluster init; this stack's by default",
         .value = &from},
        {"into", 0, "DIR", "Write one file for each service into DIR instead", .value = &into},
        {"state", 0, "DIR", "This stack's state directory, if berth up was given --state",
         .value = &state},
        {0},
    };
    const char *name = options_parse(&usage, options, invocation->argc, invocation->argv)[0];
    const struct setting_row *row = &setting_rows[SETTING_NODE_ID];

    if (from && state)
        usage_error("give either --from or --state");
    setting_override(SETTING_STATE, state);

    AUTO_FREE char *default_file = state_path(STATE_SECRETS "/" INVITE_SETTINGS_FILE);
    AUTO_BUFFER struct buffer text = {0};

    if (!row->accepts(row, name))
        usage_error("a node's name must be %s, not '%s'", row->expected, name);
    if (settings_load(from ?: default_file, err) < 0)
        return from ? failed(err)
                    : fail_context(err, "inviting a node needs root, and a stack started with "
                                        "berth up --advertise");
    setting_override(SETTING_NODE_ID, name);
    keys_set_node_credentials();
    if (into) {
        TRY(directory_make_durably(into, 0755, err));
        return write_services(into, true, err);
    }
    TRY(settings_write(&text, NODE_PROGRAMS, err));
    return fputs(text.data, stdout) < 0 || fflush(stdout) != 0 ? fail_errno(err, "write") : 0;
}

static int command_cluster_prepare(struct invocation *invocation, struct error *err)
{
    bool templates = false;
    const struct usage usage = {
        "sudo berth cluster prepare [OPTIONS]",
        "Prepares a host for a node's services. It creates their state directory, mounts the\n"
        "store in it, and makes the guests' boot image. Run it each time the host starts."};
    const struct option_row options[] = {
        {"templates", .flag = &templates,
         .help = "Also make the default template; one node of a cluster must do this"},
        {0},
    };

    settings_parse(PROGRAM_PREPARE, &usage, options, invocation->argc, invocation->argv);
    TRY(host_require_root("cluster prepare", err));
    umask(022);
    TRY(state_create(err));
    TRY(images_prepare(templates, err));
    TRY(store_mount(err));
    return services_make_node_directories(err);
}

const struct command cluster_commands[] = {
    {"init", "Write a new cluster's keys and settings", command_cluster_init,
     "berth cluster init --advertise bus.example.com --database-host db.example.com \\\n"
     "    --objects s3://berth cluster"},
    {"invite", "Print the settings of a new node", command_cluster_invite,
     "(umask 077; sudo berth cluster invite rack-2 > rack-2.env)"},
    {"prepare", "Prepare a host for a node's services (as root)", command_cluster_prepare,
     "sudo berth cluster prepare --templates"},
    {0},
};
