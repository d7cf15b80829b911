#include "cli/supervisor/services.h"

#include <netinet/in.h>
#include <signal.h>
#include <string.h>

#include "cli/cluster/keys.h"
#include "cli/supervisor/join.h"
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

#define OBJECTS_NOTE "objects-location"
#define UPSTREAM_ROOTS VIEW_STATE "/upstream-ca.pem"
/* Every VM ends with the keeper, so it is given this many times as long to answer. */
#define KEEPER_TIMEOUT_FACTOR 3

const struct service services[] = {
    {"berth-keeper", PROGRAM_KEEPER, ROOT},
    {"berth-scheduler", PROGRAM_SCHEDULER, CONTROL_USER},
    {"berth-pool", PROGRAM_POOL, LISTENER_USER},
    {"berth-snapshots", PROGRAM_SNAPSHOTS, NODE_USER},
    {"berth-gateway", PROGRAM_GATEWAY, GATEWAY_USER},
    {"berth-node", PROGRAM_NODE, NODE_USER},
    {"berth-api", PROGRAM_API, CONTROL_USER},
    {"berth-builder", PROGRAM_BUILDER, BUILDER_USER},
    {"berth-tap", PROGRAM_TAP, LISTENER_USER},
    {0},
};

bool service_is_of_node(const struct service *service)
{
    return service->program & NODE_PROGRAMS;
}

/* The gateway's user may not be able to reach the file where it is. */
static int copy_upstream_roots(struct error *err)
{
    const char *path = setting_given(SETTING_UPSTREAM_CA);
    AUTO_BUFFER struct buffer roots = {0};

    if (!path)
        return 0;
    TRY(file_read(path, MIB(16), &roots, err));
    if (!ca_bundle_is_valid(&roots))
        return fail(err, EINVAL, "--upstream-ca: %s must hold certificates in PEM, and no key",
                    path);
    setting_override(SETTING_UPSTREAM_CA, UPSTREAM_ROOTS);
    return file_replace(UPSTREAM_ROOTS, buffer_bytes(&roots), 0644, err);
}

/* Nor may the API's. */
static int copy_for_api(enum setting setting, const char *copy, struct error *err)
{
    AUTO_BUFFER struct buffer content = {0};

    if (!setting_given(setting))
        return tree_remove(copy, err);
    TRY(file_read(setting_given(setting), MIB(1), &content, err));
    TRY(file_replace(copy, buffer_bytes(&content), 0600, err));
    setting_override(setting, copy);
    return chown(copy, CONTROL_USER, CONTROL_USER) < 0 ? fail_errno(err, "%s", copy) : 0;
}

/* The snapshot service reads these for the settings that are not given. */
static void pass_aws_variables(struct member *member)
{
    for (char **variable = environ; *variable; variable++)
        if (text_after(*variable, "AWS_"))
            list_add(&member->environment, xstrdup(*variable));
}

/* Each gets only the settings that are declared for it, which keeps secrets where they belong. */
static int add_service(struct list *members, const struct service *service, struct error *err)
{
    AUTO_FREE char *path = service->user == ROOT ? program_sibling(service->name)
                                                 : xasprintf(VIEW_BIN "/%s", service->name);
    /* By the time that the keeper is stopped, nothing is left that it could wait for. */
    struct member *member =
        member_new(service->name, service->user, service->user,
                   service->program == PROGRAM_KEEPER ? SIGINT : SIGTERM, TEXTS(path));

    member->needs_low_port =
        service->program == PROGRAM_API && setting_integer(SETTING_PORT) < IPPORT_RESERVED;
    for (enum setting setting = 0; setting < SETTING_COUNT; setting++)
        if (setting_rows[setting].programs & service->program)
            member_set(member, setting, setting_given(setting));
    if (service->program == PROGRAM_SNAPSHOTS && setting_given(SETTING_OBJECTS))
        pass_aws_variables(member);
    if (service->program == PROGRAM_KEEPER)
        member->timeout_ms *= KEEPER_TIMEOUT_FACTOR;
    list_add(members, member);
    return watchdog_expect_heartbeats(member, err);
}

/*
 * It has this command's whole environment, which may say how the host reaches its package sources,
 * and a PID namespace, so that the recipes end with it.
 */
static void add_maker(struct list *members)
{
    AUTO_FREE char *maker = program_data("recipes/maker");
    struct member *member =
        member_new("maker", ROOT, ROOT, SIGKILL,
                   TEXTS("/usr/bin/unshare", "--pid", "--kill-child", "--mount-proc", maker,
                         (VIEW_CACHE), (VIEW_STATE "/" MAKER_DIRECTORY), DECIMAL(NODE_USER)));

    list_add_copies(&member->environment, (const char *const *)environ);
    list_add(members, member);
}

static int add_services(struct list *members, bool of_node, struct error *err)
{
    bool taps = setting_given(SETTING_METRICS_ADDRESS) || setting_given(SETTING_OTLP_URL);

    for (const struct service *service = services; service->name; service++) {
        if (service_is_of_node(service) != of_node || (service->program == PROGRAM_TAP && !taps))
            continue;
        if (!of_node)
            keys_act_for_control_plane(service->program);
        TRY(add_service(members, service, err));
    }
    return 0;
}

int members_make_node_directories(struct error *err)
{
    AUTO_FREE char *store = state_path(STATE_STORE);
    AUTO_FREE char *objects = state_path("objects");
    AUTO_FREE char *probes = xasprintf("%s/probes", setting_text(SETTING_CACHE));

    TRY(state_make_directory(store, NODE_USER, NODE_USER, 0700, err));
    TRY(state_make_directory(objects, NODE_USER, NODE_USER, 0700, err));
    return state_make_directory(probes, NODE_USER, NODE_USER, 0755, err);
}

/* Settings are not kept, and a stack that forgot this one would scatter its snapshots. */
static int remember_object_storage(struct error *err)
{
    const char *place = setting_given(SETTING_OBJECTS);
    AUTO_FREE char *former = file_read_line(VIEW_STATE "/" OBJECTS_NOTE);

    if (place)
        return file_replace_durably(VIEW_STATE "/" OBJECTS_NOTE,
                                    (struct bytes){place, strlen(place)}, 0600, err);
    if (former)
        return fail(err, EINVAL,
                    "this stack keeps its snapshots in %s, so give --objects as before; or copy "
                    "them to objects in the state directory, and remove " OBJECTS_NOTE " there",
                    former);
    return 0;
}

static int prepare_control_plane(struct list *members, struct error *err)
{
    TRY(remember_object_storage(err));
    setting_override(SETTING_NODE_ID, setting_rows[SETTING_NODE_ID].default_value);
    /* Invitations carry the region to other hosts, but never keys that only a variable gave. */
    if (!setting_given(SETTING_S3_REGION))
        setting_override(SETTING_S3_REGION, getenv("AWS_REGION") ?: getenv("AWS_DEFAULT_REGION"));
    TRY(keys_load(VIEW_SECRETS, err));
    TRY(copy_for_api(SETTING_TLS_CERT, VIEW_STATE "/tls-cert.pem", err));
    TRY(copy_for_api(SETTING_TLS_KEY, VIEW_STATE "/tls-key.pem", err));
    TRY(servers_add_database(members, err));
    TRY(servers_add_bus(members, err));
    TRY(add_services(members, false, err));
    keys_act_for_node();
    return 0;
}

/* Emulation is no security boundary, so it is automatic only where no other host is served. */
static void allow_emulation_if_local(void)
{
    struct address listen;
    struct error err;

    if (text_equal(setting_text(SETTING_ACCELERATOR), "auto") && !join_is_made() &&
        !setting_given(SETTING_ADVERTISE) &&
        address_parse(&listen, setting_text(SETTING_LISTEN), 1, &err) == 0 &&
        address_is_loopback(&listen))
        setting_override(SETTING_ACCELERATOR, "any");
}

int members_prepare(struct list *members, struct error *err)
{
    setting_take(SETTING_NODE_UID, xstrdup(DECIMAL(NODE_USER)));
    setting_take(SETTING_GATEWAY_UID, xstrdup(DECIMAL(GATEWAY_USER)));
    allow_emulation_if_local();
    TRY(members_make_node_directories(err));
    TRY(copy_upstream_roots(err));
    if (!join_is_made())
        TRY(prepare_control_plane(members, err));
    TRY(add_services(members, true, err));
    add_maker(members);
    return file_flush(VIEW_STATE, err);
}
