#include "cli/client/network.h"

#include "cli/client/client.h"
#include "common/network/host_pattern.h"
#include "common/network/policy_edit.h"
#include "lib/alloc.h"
#include "lib/async/fiber.h"
#include "lib/service/options.h"

/* How long to retry while the sandbox's queue of operations is full. */
#define QUEUE_TIMEOUT MINUTES(2)
#define RETRY_INTERVAL_MS 500

static int fetch_list(void *context UNUSED, const char *name, json_t **hosts, struct error *err)
{
    json_auto_t *list = NULL;
    int result = client_call(
        (struct api_request){"GET", API_PATH(HOST_LISTS_PATH "/%s", name), .reply = &list}, err);

    if (result == -ENOENT)
        return fail(err, ENOENT, "there is no list of hosts named %s; see berth hosts ls", name);
    *hosts = json_incref(json_object_get(list, "hosts"));
    return result;
}

int hosts_resolve(const char *const *given, const char *prefix, struct list *hosts,
                  struct error *err)
{
    int result = host_patterns_expand(given, fetch_list, NULL, hosts, err);

    if (result == -EILSEQ)
        usage_error("%s%s", prefix, err->message);
    return result;
}

int sandbox_edit_policy(const char *id, const char *action, const struct list *hosts,
                        struct error *err)
{
    const char *path =
        API_PATH("/sandboxes/%s:%s", id, text_equal(action, EDIT_DENY) ? "deny" : "allow");
    json_auto_t *body = json_pack("{s:[]}", "hosts");

    for (size_t i = 0; i < hosts->count; i++)
        json_array_append_new(json_object_get(body, "hosts"), json_string(hosts->items[i]));
    if (text_equal(action, EDIT_REPLACE))
        json_object_set_new(body, "replace", json_true());
    for (int64_t deadline = deadline_in(QUEUE_TIMEOUT);; fiber_sleep(RETRY_INTERVAL_MS)) {
        int result =
            client_run_operation((struct api_request){"POST", path, json_incref(body)}, err);

        if (result != -EAGAIN || now_ms() > deadline)
            return result;
    }
}

/* Whether a shell passes the text on unchanged, and berth does not take it for an option. */
static bool is_safe_to_paste(const char *text)
{
    return text_made_of(text, LETTERS DIGITS "._:-", SIZE_MAX) && *text != '-';
}

static void print_denial(const json_t *denial)
{
    AUTO_FREE char *host = text_printable(json_get_text(denial, "host") ?: "");
    AUTO_FREE char *rule = text_printable(json_get_text(denial, "rule") ?: "");
    int64_t port = json_get_integer(denial, "port");

    if (!port)
        fprintf(stderr, "berth: the lookup of %s was denied by %s\n", host, rule);
    else
        fprintf(stderr, "berth: %s:%ld%s was denied by %s\n", host, port,
                text_equal(json_get_text(denial, "protocol"), "udp") ? " (UDP)" : "", rule);
}

void sandbox_report_denials(const char *id, const char *reference, int64_t started_at)
{
    const char *path = API_PATH("/sandboxes/%s/denials?since=%.3fs", id,
                                (double)(now_ms() - started_at + 1) / SECONDS(1));
    const char *sandbox = is_safe_to_paste(reference) ? reference : id;
    AUTO_LIST struct list hosts = {0};
    json_auto_t *reply = NULL;
    const json_t *denial;
    struct error err;
    size_t index;

    if (client_call((struct api_request){"GET", path, .reply = &reply}, &err) < 0)
        return;
    json_array_foreach (json_object_get(reply, "denials"), index, denial) {
        const char *host = json_get_text(denial, "allow");

        print_denial(denial);
        if (is_safe_to_paste(host) && !text_is_one_of(host, list_array(&hosts)))
            list_add(&hosts, host);
    }
    if (json_is_true(json_object_get(reply, "truncated")))
        fprintf(stderr, "berth: more was denied; see berth egress %s\n", sandbox);
    if (hosts.count == 0)
        return;
    fprintf(stderr, "berth: if you trust %s, ", hosts.count == 1 ? "this host" : "these hosts");
    if (reference)
        fprintf(stderr, "run:\n  berth allow %s", sandbox);
    else
        fputs("add to berth run:\n ", stderr);
    for (size_t i = 0; i < hosts.count; i++)
        fprintf(stderr, "%s %s", reference ? "" : " --allow", (char *)hosts.items[i]);
    fputc('\n', stderr);
}
