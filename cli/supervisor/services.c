#include "cli/supervisor/services.h"

#include <netinet/in.h>
#include <signal.h>
#include <string.h>

#include "cli/cluster/keys.h"
#include "cli/supervisor/api_certificate.h"
#include "cli/supervisor/child.h"
#include "cli/supervisor/join.h"
#include "cli/supervisor/mount_namespace.h"
#include "cli/supervisor/servers.h"
#include "cli/supervisor/state_directory.h"
#include "cli/supervisor/watchdog.h"
#include "common/template.h"
#include "lib/alloc.h"
#include "lib/net/ca_bundle.h"
#include "lib/net/socket.h"
#include "lib/os/file.h"
#include "lib/os/program.h"
#include "lib/service/settings.h"
#include "lib/text.h"

#define UPSTREAM_CA_COPY MOUNTED_STATE "/upstream-ca.pem"
/* Killing the keeper ends every VM, so its watchdog timeout is this many times longer. */
#define KEEPER_TIMEOUT_FACTOR 3

const struct service services[] = {
    {"berth-keeper", PROGRAM_KEEPER, ROOT},
    {"berth-scheduler", PROGRAM_SCHEDULER, CONTROL_USER},
    {"berth-pool", PROGRAM_POOL, EVENT_READER_USER},
    {"berth-snapshots", PROGRAM_SNAPSHOTS, NODE_USER},
    {"berth-gateway", PROGRAM_GATEWAY, GATEWAY_USER},
    {"berth-node", PROGRAM_NODE, NODE_USER},
    {"berth-api", PROGRAM_API, CONTROL_USER},
    {"berth-builder", PROGRAM_BUILDER, BUILDER_USER},
    {"berth-tap", PROGRAM_TAP, EVENT_READER_USER},
    {0},
};

bool service_runs_on_node(const struct service *service)
{
    return service->program & NODE_PROGRAMS;
}

/* The file is copied because the gateway's user may not be able to read the original. */
static int copy_upstream_ca(struct error *err)
{
    const char *path = setting_given(SETTING_UPSTREAM_CA);
    AUTO_BUFFER struct buffer roots = {0};

    if (!path)
        return 0;
    TRY(file_read(path, MIB(16), &roots, err));
    if (!ca_bundle_is_valid(&roots))
        return fail(err, EINVAL, "--upstream-ca: %s must hold certificates in PEM, and no key",
                    path);
    setting_override(SETTING_UPSTREAM_CA, UPSTREAM_CA_COPY);
    return file_replace(UPSTREAM_CA_COPY, buffer_bytes(&roots), 0644, err);
}

/* The snapshot service reads these for the settings that are not given. */
static void pass_aws_variables(struct child *child)
{
    for (char **variable = environ; *variable; variable++)
        if (text_after(*variable, "AWS_"))
            list_add(&child->environment, xstrdup(*variable));
}

/*
 * A service gets only the settings that are declared for it, so it sees no other service's secrets.
 */
static int add_service(struct list *children, const struct service *service, struct error *err)
{
    AUTO_FREE char *path = service->user == ROOT ? program_sibling(service->name)
                                                 : xasprintf(MOUNTED_BIN "/%s", service->name);
    /*
     * The keeper is stopped with SIGINT, which does not wait, because by then the services that it
     * would wait for have stopped.
     */
    struct child *child =
        child_new(service->name, service->user, service->user,
                  service->program == PROGRAM_KEEPER ? SIGINT : SIGTERM, TEXTS(path));

    child->needs_low_port =
        service->program == PROGRAM_API && setting_integer(SETTING_PORT) < IPPORT_RESERVED;
    for (enum setting setting = 0; setting < SETTING_COUNT; setting++)
        if (setting_rows[setting].programs & service->program)
            child_set_setting(child, setting, setting_given(setting));
    if (service->program == PROGRAM_SNAPSHOTS && setting_given(SETTING_OBJECTS))
        pass_aws_variables(child);
    if (service->program == PROGRAM_KEEPER)
        child->timeout_ms *= KEEPER_TIMEOUT_FACTOR;
    list_add(children, child);
    return watchdog_expect_heartbeats(child, err);
}

/*
 * Adds the process that makes built-in templates on first use. It inherits the whole environment,
 * which may say how the host reaches its package sources. It runs in a PID namespace, so that its
 * recipes end when it does.
 */
static void add_template_maker(struct list *children)
{
    AUTO_FREE char *maker = program_data("recipes/maker");
    struct child *child =
        child_new("maker", ROOT, ROOT, SIGKILL,
                  TEXTS("/usr/bin/unshare", "--pid", "--kill-child", "--mount-proc", maker,
                        (MOUNTED_CACHE), (MOUNTED_STATE "/" MAKER_DIRECTORY), DECIMAL(NODE_USER)));

    list_add_copies(&child->environment, (const char *const *)environ);
    list_add(children, child);
}

static int add_services(struct list *children, bool for_node, struct error *err)
{
    bool needs_tap = setting_given(SETTING_METRICS_ADDRESS) || setting_given(SETTING_OTLP_URL);

    for (const struct service *service = services; service->name; service++) {
        if (service_runs_on_node(service) != for_node ||
            (service->program == PROGRAM_TAP && !needs_tap))
            continue;
        if (!for_node)
            keys_set_control_plane_credentials(service->program);
        TRY(add_service(children, service, err));
    }
    return 0;
}

int services_make_node_directories(struct error *err)
{
    AUTO_FREE char *store = state_path(STATE_STORE);
    AUTO_FREE char *objects = state_path(STATE_OBJECTS);
    AUTO_FREE char *probes = xasprintf("%s/probes", setting_text(SETTING_CACHE));

    TRY(state_make_directory(store, NODE_USER, NODE_USER, 0700, err));
    TRY(state_make_directory(objects, NODE_USER, NODE_USER, 0700, err));
    return state_make_directory(probes, NODE_USER, NODE_USER, 0755, err);
}

static int prepare_control_plane(struct list *children, struct error *err)
{
    setting_override(SETTING_NODE_ID, setting_rows[SETTING_NODE_ID].default_value);
    /*
     * The region becomes a setting so that invitations include it. Keys that only an AWS_ variable
     * gave are never passed to other hosts.
     */
    if (!setting_given(SETTING_S3_REGION))
        setting_override(SETTING_S3_REGION, getenv("AWS_REGION") ?: getenv("AWS_DEFAULT_REGION"));
    TRY(keys_load(MOUNTED_SECRETS, err));
    TRY(api_certificate_copy(err));
    TRY(servers_add_database(children, err));
    TRY(servers_add_nats(children, err));
    TRY(add_services(children, false, err));
    keys_set_node_credentials();
    return 0;
}

/*
 * Emulation is not a security boundary, so it is chosen automatically only if the stack serves no
 * other host.
 */
static void allow_emulation_if_local(void)
{
    struct address listen;
    struct error err;

    if (text_equal(setting_text(SETTING_ACCELERATOR), "auto") && !stack_has_joined() &&
        !setting_given(SETTING_ADVERTISE) &&
        address_parse(&listen, setting_text(SETTING_LISTEN), 1, &err) == 0 &&
        address_is_loopback(&listen))
        setting_override(SETTING_ACCELERATOR, "any");
}

int services_prepare(struct list *children, struct error *err)
{
    setting_take(SETTING_NODE_UID, xstrdup(DECIMAL(NODE_USER)));
    setting_take(SETTING_GATEWAY_UID, xstrdup(DECIMAL(GATEWAY_USER)));
    allow_emulation_if_local();
    TRY(services_make_node_directories(err));
    TRY(copy_upstream_ca(err));
    if (!stack_has_joined())
        TRY(prepare_control_plane(children, err));
    TRY(add_services(children, true, err));
    add_template_maker(children);
    return file_flush(MOUNTED_STATE, err);
}
