#include "cli/stack/members.h"

#include <libgen.h>
#include <linux/capability.h>
#include <netinet/in.h>
#include <pwd.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include "cli/cluster/bus_keys.h"
#include "cli/cluster/keys.h"
#include "cli/stack/host.h"
#include "cli/stack/join.h"
#include "cli/stack/state.h"
#include "lib/alloc.h"
#include "lib/clock.h"
#include "lib/file.h"
#include "lib/log.h"
#include "lib/program.h"
#include "lib/roots.h"
#include "lib/settings.h"
#include "lib/socket.h"
#include "lib/text.h"
#include "schemas/template.h"

#define DATABASE VIEW_STATE "/" STATE_DATABASE
#define DATABASE_SOCKETS VIEW_STATE "/run/postgres"
#define SECRETS VIEW_STATE "/" STATE_SECRETS
#define BUS VIEW_STATE "/nats"
#define UPSTREAM_ROOTS VIEW_STATE "/upstream-ca.pem"

/* No account is made for these: a number is all that keeping processes apart takes. */
enum user {
    ROOT = 0,
    NODE_USER = 60701,
    GATEWAY_USER,
    CONTROL_USER,
    BUS_USER,
    LISTENER_USER,
    BUILDER_USER
};

const struct service services[] = {
    {"berth-keeper", FOR_KEEPER, ROOT},           {"berth-scheduler", FOR_SCHEDULER, CONTROL_USER},
    {"berth-pool", FOR_POOL, LISTENER_USER},      {"berth-snapshots", FOR_SNAPSHOTS, NODE_USER},
    {"berth-gateway", FOR_GATEWAY, GATEWAY_USER}, {"berth-node", FOR_NODE, NODE_USER},
    {"berth-api", FOR_API, CONTROL_USER},         {"berth-builder", FOR_BUILDER, BUILDER_USER},
    {"berth-tap", FOR_TAP, LISTENER_USER},        {0},
};

bool service_is_of_node(const struct service *service)
{
    return service->audience & FOR_A_NODE;
}

/* Keeps the one capability that listening below port 1024 takes. */
static int become_listener(const struct member *member, struct error *err)
{
    uint32_t kept = CAP_TO_MASK(CAP_NET_BIND_SERVICE);
    struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3] = {{kept, kept, kept}};

    prctl(PR_SET_KEEPCAPS, 1);
    TRY(program_become(member->uid, member->gid, err));
    if (syscall(SYS_capset, &(struct __user_cap_header_struct){_LINUX_CAPABILITY_VERSION_3}, sets) <
            0 ||
        prctl(PR_CAP_AMBIENT, PR_CAP_AMBIENT_RAISE, CAP_NET_BIND_SERVICE, 0, 0) < 0)
        return fail_errno(err, "keep the right to listen on port %s", setting_text(SETTING_PORT));
    return 0;
}

pid_t member_start(const struct member *member)
{
    pid_t supervisor = getpid(), child = fork();
    struct error err;

    if (child != 0)
        return child;
    program_reset_signals();
    program_raise_fd_limit();
    if (member->uid != ROOT &&
        (member->needs_low_port ? become_listener(member, &err)
                                : program_become(member->uid, member->gid, &err)) < 0)
        die("%s", err.message);
    prctl(PR_SET_PDEATHSIG, member->stop_signal);
    if (getppid() == supervisor)
        execve(member->argv.items[0], (char **)member->argv.items,
               (char **)member->environment.items);
    die("run %s: %m", member->name);
}

static struct member *member_new(const char *name, uid_t uid, gid_t gid, int stop_signal,
                                 const char *const *argv)
{
    struct member *member = NEW(struct member);

    *member = (struct member){name, .uid = uid, .gid = gid, .stop_signal = stop_signal};
    list_add_copies(&member->argv, argv);
    for (const char *const *inherited = TEXTS("PATH", "ASAN_OPTIONS", "UBSAN_OPTIONS"); *inherited;
         inherited++)
        list_add_format(&member->environment, "%s=%s", *inherited, getenv(*inherited) ?: "");
    return member;
}

static void member_free(struct member **member)
{
    list_done_owning(&(*member)->argv);
    list_done_owning(&(*member)->environment);
    free(*member);
}

static int create_database(const char *postgres, const struct passwd *owner, struct error *err)
{
    const char *draft = DATABASE ".new";
    AUTO_FREE char *directory = xstrdup(postgres);
    AUTO_FREE char *initdb = xasprintf("%s/initdb", dirname(directory));
    AUTO(member_free) struct member *maker =
        member_new("initdb", owner->pw_uid, owner->pw_gid, SIGKILL,
                   TEXTS(initdb, "--pgdata", draft, "--username=berth", "--auth=trust",
                         "--encoding=UTF8", "--locale=C", "--no-instructions", "--no-sync"));

    TRY(tree_remove(draft, err));
    TRY(state_make_directory(draft, owner->pw_uid, owner->pw_gid, 0700, err));
    if (program_wait(member_start(maker), NO_DEADLINE) != 0)
        return fail(err, EIO, "initdb failed");
    TRY(program_run(TEXTS("sync", "--file-system", draft), NULL, err));
    return rename(draft, DATABASE) < 0 ? fail_errno(err, DATABASE) : 0;
}

/*
 * It listens only in a directory that the API and the scheduler can enter, and trusts whoever can.
 */
static int prepare_database(struct list *members, struct error *err)
{
    AUTO_FREE char *version = file_read_line(DATABASE "/PG_VERSION");
    AUTO_FREE char *postgres = host_find_postgres(version);
    const struct passwd *owner = getpwnam("postgres");

    if (!postgres || !owner)
        return fail(err, ENOENT,
                    "this stack's database needs the package postgresql-%s; install it",
                    version ?: "");
    if (!version)
        TRY(create_database(postgres, owner, err));
    TRY(state_make_directory(DATABASE_SOCKETS, owner->pw_uid, CONTROL_USER, 0750, err));
    list_add(members, member_new("postgres", owner->pw_uid, owner->pw_gid, SIGINT,
                                 TEXTS(postgres, "-D", (DATABASE), "-k", (DATABASE_SOCKETS),
                                       "--listen_addresses=", "--dynamic_shared_memory_type=mmap",
                                       "--log_checkpoints=off", "--log_error_verbosity=terse",
                                       "--log_min_error_statement=panic")));
    setting_override(SETTING_DATABASE_URL, "host=" DATABASE_SOCKETS " user=berth dbname=postgres");
    return 0;
}

static int configure_private_bus(struct buffer *configuration, struct error *err)
{
    struct address loopback;

    TRY(address_parse(&loopback, "127.0.0.1", 0, err));

    AUTO_CLOSE int probe = socket_listen(&loopback, err);
    TRY(probe);
    buffer_printf(configuration, "listen: 127.0.0.1:%d\n", socket_port(probe));
    setting_take(SETTING_NATS_URL, xasprintf("nats://127.0.0.1:%d", socket_port(probe)));
    return 0;
}

static int configure_public_bus(struct buffer *configuration, struct error *err)
{
    TRY(keys_configure_public_bus(SECRETS, BUS, BUS, configuration, err));
    if (chown(BUS "/server.key", BUS_USER, BUS_USER) < 0)
        return fail_errno(err, "the bus's key");
    return keys_write_inviter(SECRETS, err);
}

static int prepare_bus(struct list *members, struct error *err)
{
    AUTO_FREE char *server = host_find_program("nats-server");
    AUTO_BUFFER struct buffer configuration = {0};

    TRY(state_make_directory(BUS, BUS_USER, BUS_USER, 0700, err));
    TRY(setting_given(SETTING_ADVERTISE) ? configure_public_bus(&configuration, err)
                                         : configure_private_bus(&configuration, err));
    buffer_printf(&configuration, "jetstream { store_dir: \"" BUS "\" }\n");
    bus_keys_configure(&configuration);
    TRY(file_replace(BUS "/server.conf", buffer_bytes(&configuration), 0644, err));
    list_add(members, member_new("nats-server", BUS_USER, BUS_USER, SIGINT,
                                 TEXTS(server, "--config", (BUS "/server.conf"))));
    return 0;
}

/* The gateway's user may not be able to reach the file where it is. */
static int copy_upstream_roots(struct error *err)
{
    const char *path = setting_given(SETTING_UPSTREAM_CA);
    AUTO_BUFFER struct buffer roots = {0};

    if (!path)
        return 0;
    TRY(file_read(path, MIB(16), &roots, err));
    if (!roots_are_in(&roots))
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

/* Each gets only the settings that are declared for it, which keeps secrets where they belong. */
static void add_service(struct list *members, const struct service *service)
{
    AUTO_FREE char *path = service->user == ROOT ? program_sibling(service->name)
                                                 : xasprintf(VIEW_BIN "/%s", service->name);
    /* By the time that the keeper is stopped, nothing is left that it could wait for. */
    struct member *member =
        member_new(service->name, service->user, service->user,
                   service->audience == FOR_KEEPER ? SIGINT : SIGTERM, TEXTS(path));

    member->needs_low_port =
        service->audience == FOR_API && setting_integer(SETTING_PORT) < IPPORT_RESERVED;
    for (enum setting setting = 0; setting < SETTING_COUNT; setting++)
        if (setting_rows[setting].audience & service->audience && setting_given(setting))
            list_add_format(&member->environment, "%s=%s", setting_rows[setting].variable,
                            setting_given(setting));
    list_add(members, member);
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

static void add_services(struct list *members, bool of_node)
{
    bool taps = setting_given(SETTING_METRICS_ADDRESS) || setting_given(SETTING_OTLP_URL);

    for (const struct service *service = services; service->name; service++) {
        if (service_is_of_node(service) != of_node || (service->audience == FOR_TAP && !taps))
            continue;
        if (!of_node)
            keys_act_for_control_plane(service->audience);
        add_service(members, service);
    }
}

int members_make_node_directories(struct error *err)
{
    AUTO_FREE char *store = state_path("store");
    AUTO_FREE char *objects = state_path("objects");
    AUTO_FREE char *probes = xasprintf("%s/probes", setting_text(SETTING_CACHE));

    TRY(state_make_directory(store, NODE_USER, NODE_USER, 0700, err));
    TRY(state_make_directory(objects, NODE_USER, NODE_USER, 0700, err));
    return state_make_directory(probes, NODE_USER, NODE_USER, 0755, err);
}

static int prepare_control_plane(struct list *members, struct error *err)
{
    setting_override(SETTING_NODE_ID, setting_rows[SETTING_NODE_ID].fallback);
    TRY(keys_load(SECRETS, err));
    TRY(copy_for_api(SETTING_TLS_CERT, VIEW_STATE "/tls-cert.pem", err));
    TRY(copy_for_api(SETTING_TLS_KEY, VIEW_STATE "/tls-key.pem", err));
    TRY(prepare_database(members, err));
    TRY(prepare_bus(members, err));
    add_services(members, false);
    keys_act_for_node();
    return 0;
}

int members_prepare(struct list *members, struct error *err)
{
    setting_take(SETTING_NODE_UID, xstrdup(DECIMAL(NODE_USER)));
    setting_take(SETTING_GATEWAY_UID, xstrdup(DECIMAL(GATEWAY_USER)));
    TRY(members_make_node_directories(err));
    TRY(copy_upstream_roots(err));
    if (!join_is_made())
        TRY(prepare_control_plane(members, err));
    add_services(members, true);
    add_maker(members);
    return 0;
}
