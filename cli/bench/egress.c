/*
 * Measures the gateway's overhead. Requests are sent by this process from inside a sandbox's
 * network namespace, so that a slow guest does not hide the cost. The gateway must trust the origin
 * server, so the benchmark starts its own stack in a network namespace with no route out. nginx is
 * both the origin server and the proxy that the gateway is compared with.
 */
#include <curl/curl.h>
#include <fcntl.h>
#include <linux/sockios.h>
#include <sched.h>
#include <string.h>
#include <sys/ioctl.h>

#include "cli/bench/benchmarks.h"
#include "cli/bench/processes.h"
#include "cli/supervisor/host.h"
#include "common/keeper_client.h"
#include "common/network/synthetic_address.h"
#include "lib/alloc.h"
#include "lib/async/fiber.h"
#include "lib/clock.h"
#include "lib/os/file.h"
#include "lib/os/program.h"
#include "lib/service/settings.h"
#include "lib/text.h"

#define OWN_NAMESPACE "/proc/thread-self/ns/net"
#define BULK_MIB 256
#define BULK_ROUNDS 15
#define REQUESTS_PER_ROUND 10
#define CONNECTIONS_PER_ROUND 1000 /* to see whether they leave anything behind */

/*
 * Both scripts run in a new directory, $0. $1 is the berth program, $2 is nginx and $3 is BULK_MIB.
 */
#define PREAMBLE \
    "set -e; cd \"$0\"; unset SUDO_UID BERTH_URL BERTH_TOKEN; export HOME=$0 " \
    "BERTH_STATE=$0/state;"
static const char set_up[] = PREAMBLE
    "ip link set lo up\n"
    "openssl req -x509 -noenc -newkey ec -pkeyopt ec_paramgen_curve:P-256 -subj /CN=localhost"
    "  -addext subjectAltName=DNS:localhost -keyout key.pem -out cert.pem 2> /dev/null\n"
    "mkdir html; echo hello > html/small; cp html/small html/once; truncate -s \"$3M\" html/bulk\n"
    "serve() {\n"
    "  echo \"user root; pid $1.pid; events {} http { access_log off; sendfile on;"
    "    client_body_temp_path t; proxy_temp_path t; fastcgi_temp_path t; uwsgi_temp_path t;"
    "    scgi_temp_path t; keepalive_requests 10000000; ssl_protocols TLSv1.3;"
    "    ssl_certificate cert.pem; ssl_certificate_key key.pem; $2 }\" > $1.conf\n"
    "  \"$nginx\" -p \"$PWD\" -c $1.conf -e $1.log > /dev/null; }; nginx=$2\n"
    "serve origin 'server { listen 80; listen 81; listen 443 ssl http2; listen 444 ssl; root html; "
    "}'\n"
    "serve proxy 'upstream kept { server 127.0.0.1:443; keepalive 4; }"
    "  server { listen 8443 ssl http2; proxy_http_version 1.1; proxy_set_header Connection \"\";"
    "    proxy_set_header Authorization secret; proxy_buffering off; proxy_buffer_size 64k;"
    "    proxy_buffers 8 64k; proxy_ssl_protocols TLSv1.3; proxy_ssl_verify on;"
    "    proxy_ssl_trusted_certificate cert.pem; proxy_ssl_name localhost;"
    "    location / { proxy_pass https://kept; }"
    "    location /once { proxy_pass https://127.0.0.1:443; } }'\n"
    "\"$1\" up --detach --pool 0 --allow-private 127.0.0.1 --upstream-ca cert.pem > /dev/null\n"
    "openssl rand -hex 20 | \"$1\" secret set KEY --host localhost\n"
    "\"$1\" create --secret KEY --allow localhost:80 --allow localhost:444 --allow 127.0.0.1:81";
static const char tear_down[] = PREAMBLE "cat ./*.pid | xargs -r kill; \"$1\" down --purge";

enum traffic {
    BULK,           /* one long response */
    NEW_CONNECTION, /* a new connection for each request */
    KEEP_ALIVE,     /* one connection for all requests */
};

/* The two sides of a comparison are sampled alternately, so that both see the same noise. */
static const struct comparison {
    const char *measure;
    enum traffic kind;
    int http_version;
    const char *url; /* for the gateway */
    const char *other, *other_url;
} comparisons[] = {
    {"TCP by address", BULK, 1, "http://127.0.0.1:81/bulk", "direct", "http://localhost:81/bulk"},
    {"HTTP by name", BULK, 1, "http://localhost/bulk", "direct", "http://localhost/bulk"},
    {"TLS by name", BULK, 1, "https://localhost:444/bulk", "direct", "https://localhost:444/bulk"},
    {"intercepted", BULK, 1, "https://localhost/bulk", "nginx", "https://localhost:8443/bulk"},
    {"new HTTP connection", NEW_CONNECTION, 1, "http://localhost/small", "direct",
     "http://localhost/small"},
    {"new TLS connection", NEW_CONNECTION, 1, "https://localhost:444/small", "direct",
     "https://localhost:444/small"},
    {"new intercepted connection", NEW_CONNECTION, 1, "https://localhost/once", "nginx",
     "https://localhost:8443/once"},
    {"intercepted request", KEEP_ALIVE, 1, "https://localhost/small", "nginx",
     "https://localhost:8443/small"},
    {"intercepted HTTP/2", BULK, 2, "https://localhost/bulk", "nginx",
     "https://localhost:8443/bulk"},
    {"new intercepted HTTP/2 connection", NEW_CONNECTION, 2, "https://localhost/once", "nginx",
     "https://localhost:8443/once"},
    {"intercepted HTTP/2 request", KEEP_ALIVE, 2, "https://localhost/small", "nginx",
     "https://localhost:8443/small"},
};

struct side {
    int namespace;
    CURL *curl;
    struct curl_slist *connect_to;
    struct samples samples;
};

static void side_done(struct side *side)
{
    curl_easy_cleanup(side->curl);
    curl_slist_free_all(side->connect_to);
    samples_done(&side->samples);
}

static size_t discard(char *data UNUSED, size_t size, size_t count, void *argument UNUSED)
{
    return size * count;
}

/* `localhost` is the address that this name has inside the namespace. */
static struct side side_new(int namespace, uint32_t localhost, const char *url,
                            const struct comparison *comparison)
{
    char connect_to[64];
    struct side side = {
        namespace, check_allocation(curl_easy_init()),
        curl_slist_append(NULL, FORMAT(connect_to, "localhost::%s:", ipv4_format(localhost).text))};

    curl_easy_setopt(side.curl, CURLOPT_URL, url);
    curl_easy_setopt(side.curl, CURLOPT_CONNECT_TO, side.connect_to);
    curl_easy_setopt(side.curl, CURLOPT_PROXY, "");
    curl_easy_setopt(side.curl, CURLOPT_WRITEFUNCTION, discard);
    curl_easy_setopt(side.curl, CURLOPT_BUFFERSIZE, KIB(512));
    curl_easy_setopt(side.curl, CURLOPT_FAILONERROR, 1L);
    curl_easy_setopt(side.curl, CURLOPT_TIMEOUT, 60L);
    curl_easy_setopt(side.curl, CURLOPT_SSL_VERIFYPEER, 0L);
    curl_easy_setopt(side.curl, CURLOPT_SSL_SESSIONID_CACHE, 0L);
    curl_easy_setopt(side.curl, CURLOPT_FORBID_REUSE, (long)(comparison->kind != KEEP_ALIVE));
    curl_easy_setopt(
        side.curl, CURLOPT_HTTP_VERSION,
        (long)(comparison->http_version == 2 ? CURL_HTTP_VERSION_2TLS : CURL_HTTP_VERSION_1_1));
    return side;
}

static int take_sample(struct side *side, enum traffic kind, struct error *err)
{
    if (setns(side->namespace, CLONE_NEWNET) < 0)
        return fail_errno(err, "enter a network namespace");

    int64_t started_at = now_us();
    CURLcode result = curl_easy_perform(side->curl);
    if (kind == BULK)
        samples_add(&side->samples, BULK_MIB * 1e6 / (double)(now_us() - started_at));
    else
        samples_add_time(&side->samples, started_at);
    return result == CURLE_OK ? 0 : fail(err, EIO, "%s", curl_easy_strerror(result));
}

static int compare(struct bench *bench, const struct comparison *comparison, int inside,
                   int outside, struct error *err)
{
    enum traffic kind = comparison->kind;
    AUTO(side_done) struct side gateway =
        side_new(inside, synthetic_address_of("localhost"), comparison->url, comparison);
    AUTO(side_done) struct side other =
        side_new(outside, IPV4(127, 0, 0, 1), comparison->other_url, comparison);
    const char *unit = kind == BULK ? "MiB/s" : "ms";
    char name[128];

    for (int64_t i = 0; i < (kind == BULK ? BULK_ROUNDS : bench->rounds * REQUESTS_PER_ROUND); i++)
        if (take_sample(&gateway, kind, err) < 0 || take_sample(&other, kind, err) < 0)
            return fail_context(err, "%s", comparison->measure);
    bench_report(bench, FORMAT(name, "egress, %s: gateway", comparison->measure), unit,
                 &gateway.samples);
    bench_report(bench, FORMAT(name, "egress, %s: %s", comparison->measure, comparison->other),
                 unit, &other.samples);
    return 0;
}

static int report_usage(struct bench *bench, const struct list *gateway, const char *when,
                        struct error *err)
{
    AUTO_OWNING_LIST struct list descriptors = {0};
    char text[128];

    /* Let the gateway see the last connection close. */
    fiber_sleep(SECONDS(1));
    TRY(directory_list(FORMAT(text, "/proc/%s/fd", (char *)gateway->items[0]), &descriptors, err));
    bench_report_one(bench, FORMAT(text, "egress, gateway's memory %s", when), "MiB",
                     process_mib(gateway->items[0], "status", "RssAnon:"));
    bench_report_one(bench, FORMAT(text, "egress, gateway's descriptors %s", when), "",
                     (double)descriptors.count);
    return 0;
}

/* Makes connections one after another, an equal number of each kind. */
static int measure_leaks(struct bench *bench, int inside, const struct list *gateway,
                         struct error *err)
{
    int64_t count = bench->rounds * CONNECTIONS_PER_ROUND;
    char when[64];

    TRY(report_usage(bench, gateway, "before", err));
    for (int64_t made = 0, i = 0; made < count; i++) {
        const struct comparison *comparison = &comparisons[i % COUNT(comparisons)];

        if (comparison->kind != NEW_CONNECTION)
            continue;

        AUTO(side_done) struct side side =
            side_new(inside, synthetic_address_of("localhost"), comparison->url, comparison);
        TRY(take_sample(&side, NEW_CONNECTION, err));
        made++;
    }
    return report_usage(bench, gateway, FORMAT(when, "after %ld connections", count), err);
}

static int open_namespace(const char *vm_id, int *namespace, struct error *err)
{
    AUTO_FDS struct passed_fds received = {0};

    TRY(keeper_request(
        (struct keeper_call){KEEPER_NODE_SOCKET, MESSAGE(keeper_socket, vm_id), .fds = &received},
        err));
    *namespace = ioctl(received.fds[0], SIOCGSKNS);
    return *namespace < 0 ? fail_errno(err, "open the VM's network namespace") : 0;
}

/* The stack may also have a warm VM, but only the sandbox's can reach the origin. */
static int open_vm_namespace(int *namespace, struct error *err)
{
    AUTO_RECORD const struct keeper_description *keeper = NULL;

    TRY(keeper_request((struct keeper_call){KEEPER_NODE_SOCKET, MESSAGE(keeper_describe),
                                            TYPE(keeper_description), &keeper},
                       err));
    for (const char *const *vm_id = keeper->vm_ids; *vm_id; vm_id++) {
        AUTO_CLOSE int candidate = -1;

        if (open_namespace(*vm_id, &candidate, err) < 0)
            continue;

        AUTO(side_done) struct side side = side_new(candidate, synthetic_address_of("localhost"),
                                                    "http://localhost/small", comparisons);
        if (take_sample(&side, NEW_CONNECTION, err) == 0) {
            *namespace = take_fd(&candidate);
            return 0;
        }
    }
    return fail(err, EIO, "no VM of the stack can reach the origin");
}

static int compare_all(struct bench *bench, const char *directory, struct error *err)
{
    AUTO_FREE char *state = xasprintf("%s/state", directory);
    AUTO_CLOSE int outside = open(OWN_NAMESPACE, O_RDONLY | O_CLOEXEC);
    AUTO_CLOSE int inside = -1;
    AUTO_OWNING_LIST struct list gateway = {0};

    setting_override(SETTING_STATE, state);

    int result = open_vm_namespace(&inside, err);
    processes_of_gateway(&gateway);
    setting_override(SETTING_STATE, bench->state);
    TRY(result);
    if (gateway.count != 1)
        return fail(err, ESRCH, "the stack's gateway is not running");
    for (size_t i = 0; i < COUNT(comparisons); i++)
        TRY(compare(bench, &comparisons[i], inside, outside, err));
    return measure_leaks(bench, inside, &gateway, err);
}

int bench_egress(struct bench *bench, struct error *err)
{
    AUTO_FREE char *nginx = host_find_program("nginx");
    AUTO_FREE char *berth = program_sibling("berth");
    AUTO_CLOSE int host_namespace = open(OWN_NAMESPACE, O_RDONLY | O_CLOEXEC);
    AUTO_BUFFER struct buffer ignored_output = {0};
    char directory[] = "/var/tmp/berth-bench-XXXXXX";
    struct error cleanup_error;

    if (geteuid() != 0 || !nginx) {
        fputs("Skipped: this benchmark needs root and nginx\n", stderr);
        return 0;
    }
    if (!mkdtemp(directory) || unshare(CLONE_NEWNET) < 0)
        return fail_errno(err, "create a directory and a network namespace for a stack");

    int result = program_run(TEXTS("sh", "-c", set_up, directory, berth, nginx, DECIMAL(BULK_MIB)),
                             &ignored_output, err);
    if (result == 0)
        result = compare_all(bench, directory, err);
    if (setns(host_namespace, CLONE_NEWNET) < 0)
        result = fail_errno(err, "return to the host's network");
    if (program_run(TEXTS("sh", "-c", tear_down, directory, berth), &ignored_output,
                    &cleanup_error) < 0 ||
        tree_remove(directory, &cleanup_error) < 0)
        fprintf(stderr, "berth: %s was not removed: %s\n", directory, cleanup_error.message);
    return result;
}
