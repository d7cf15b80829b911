#include "common/network/policy.h"

#include <arpa/inet.h>
#include <ctype.h>
#include <string.h>

#include "common/network/synthetic_address.h"
#include "lib/alloc.h"
#include "lib/id.h"
#include "lib/net/ca_bundle.h"
#include "lib/text.h"

#define MAX_RULES 1024
#define MAX_PORTS 64
#define MAX_BINDINGS 8
#define MAX_METHODS 32
#define MAX_TOKEN_LENGTH 128
#define MAX_TEXT_LENGTH 1024
#define MAX_CA_BUNDLE_LENGTH 8192

#define invalid(at, ...) (record_error_path(at), fail((at)->err, EINVAL, __VA_ARGS__))

/* A position in the JSON document. */
struct cursor {
    const json_t *value; /* NULL if absent or null */
    struct policy_path path;
    struct policy_path *error_path;
    struct error *err;
};

typedef int item_reader(const struct cursor *at, struct list *items);

static void record_error_path(const struct cursor *at)
{
    *at->error_path = at->path;
}

static struct cursor descend(const struct cursor *at, const char *name, const json_t *value)
{
    struct cursor inner = {json_is_null(value) ? NULL : value, .error_path = at->error_path,
                           .err = at->err};

    FORMAT(inner.path.field, "%s%s%s", at->path.field, *at->path.field ? "." : "", name);
    return inner;
}

static struct cursor member(const struct cursor *at, const char *name)
{
    return descend(at, name, json_object_get(at->value, name));
}

static int check_object(const struct cursor *at, const char *const *known)
{
    const char *name;
    json_t *value;

    if (!json_is_object(at->value))
        return invalid(at, "must be an object");
    json_object_foreach ((json_t *)at->value, name, value) {
        struct cursor unknown = descend(at, name, value);

        if (!text_is_one_of(name, known))
            return invalid(&unknown, "is not a field of a network policy");
    }
    return 0;
}

static int read_text_up_to(const struct cursor *at, size_t max_length, const char **text)
{
    *text = json_string_value(at->value);
    if (at->value &&
        (!*text || strlen(*text) != json_string_length(at->value) || strlen(*text) > max_length))
        return invalid(at, "must be a string of at most %zu bytes, with no NUL", max_length);
    return 0;
}

static int read_text(const struct cursor *at, const char **text)
{
    return read_text_up_to(at, MAX_TEXT_LENGTH, text);
}

/* Reads one of two words. An absent member counts as `no`. */
static int read_choice(const struct cursor *at, const char *no, const char *yes, bool *chosen)
{
    const char *text;

    TRY(read_text(at, &text));
    *chosen = text_equal(text, yes);
    return !text || *chosen || text_equal(text, no) ? 0 : invalid(at, "must be %s or %s", no, yes);
}

static int read_each(const struct cursor *at, size_t minimum, size_t maximum, item_reader *read,
                     struct list *items)
{
    size_t count = json_array_size(at->value);

    if (at->value && (!json_is_array(at->value) || count < minimum || count > maximum))
        return invalid(at, "must be an array of %zu to %zu items", minimum, maximum);
    for (size_t i = 0; i < count; i++) {
        struct cursor item = descend(at, DECIMAL(i), json_array_get(at->value, i));

        TRY(read(&item, items));
    }
    return 0;
}

static int check_port(const struct cursor *at, struct list *items UNUSED)
{
    json_int_t port = json_integer_value(at->value);

    return port >= 1 && port <= UINT16_MAX ? 0 : invalid(at, "must be a port from 1 to 65535");
}

static int read_domain(const struct cursor *at, const char *text, struct domain *domain)
{
    if (text && domain_parse(text, domain))
        return 0;
    return invalid(at,
                   "must be a domain name such as example.com, with no scheme, port, path or *");
}

static int read_wildcard(const struct cursor *at, const char *text, struct domain *parent)
{
    return domain_parse(text_after(text, "*.") ?: "", parent)
               ? 0
               : invalid(at, "must be *. and a domain name, such as *.example.com");
}

bool policy_is_ipv6(const char *text)
{
    AUTO_FREE char *address = xstrndup(text, strcspn(text, "/"));
    const char *length = text_after(text + strlen(address), "/");

    return inet_pton(AF_INET6, address, &(struct in6_addr){0}) == 1 &&
           (!length || text_to_integer(length, 0, 128, &(int64_t){0}));
}

static int read_target(const struct cursor *at, const char *key, const char *text,
                       struct policy_rule *rule)
{
    bool is_range = text_equal(key, "cidr");

    if (text_equal(key, "domain")) {
        rule->kind = RULE_DOMAIN;
        TRY(read_domain(at, text, &rule->domain));
        rule->synthetic_address = synthetic_address_of(rule->domain.text);
        return 0;
    }
    if (text_equal(key, "wildcard_domain")) {
        rule->kind = RULE_WILDCARD;
        return read_wildcard(at, text, &rule->domain);
    }
    rule->kind = policy_is_ipv6(text) ? RULE_IPV6 : RULE_ADDRESSES;
    if (is_range == (strchr(text, '/') != NULL) &&
        (rule->kind == RULE_IPV6 || cidr_parse(text, &rule->addresses)))
        return 0;
    return invalid(at, "must be %s",
                   is_range ? "a range such as 192.0.2.0/24" : "an address such as 192.0.2.1");
}

static int read_rule(const struct cursor *at, struct list *rules)
{
    static const char *const fields[] = {"ports", "ip", "cidr", "domain", "wildcard_domain", NULL};
    struct cursor ports = member(at, "ports");
    struct policy_rule *rule = NEW(struct policy_rule);
    int target_count = 0;

    list_add(rules, rule);
    TRY(check_object(at, fields));
    for (const char *const *key = fields + 1; *key; key++) {
        struct cursor target = member(at, *key);
        const char *text;

        TRY(read_text(&target, &text));
        if (!text)
            continue;
        target_count++;
        TRY(read_target(&target, *key, text, rule));
        FORMAT(rule->label, "%s (%s%s)", at->path.field, rule->kind == RULE_WILDCARD ? "*." : "",
               *rule->domain.text ? rule->domain.text : text);
    }
    if (target_count != 1)
        return invalid(at, "must have exactly one of ip, cidr, domain and wildcard_domain");
    rule->ports = ports.value;
    return read_each(&ports, 1, MAX_PORTS, check_port, NULL);
}

bool is_header_text(const char *text)
{
    while (*text && !iscntrl((unsigned char)*text))
        text++;
    return !*text;
}

static int read_header(const struct cursor *at, struct header_binding *binding)
{
    struct cursor name = member(at, "header_name"), prefix = member(at, "prefix"),
                  user = member(at, "basic_user");

    TRY(read_text(&name, &binding->header_name));
    TRY(read_text(&prefix, &binding->prefix));
    TRY(read_text(&user, &binding->basic_user));
    if (!text_made_of(binding->header_name, HTTP_TOKEN_CHARACTERS, MAX_TOKEN_LENGTH))
        return invalid(&name, "must be the name of an HTTP header");
    if (text_is_one_of_ignoring_case(binding->header_name,
                                     TEXTS("Host", "Content-Length", "Transfer-Encoding",
                                           "Connection", "Upgrade", "Accept-Encoding", "Range",
                                           "TE", "Trailer", "Expect")))
        return invalid(&name, "must not be a header that routes or frames a request");
    if (binding->prefix && !is_header_text(binding->prefix))
        return invalid(&prefix, "must not hold a control character");
    if (binding->basic_user && (binding->prefix || strchr(binding->basic_user, ':')))
        return invalid(&user, "must have no colon, and no prefix beside it");
    return 0;
}

int header_binding_parse(const json_t *object, struct header_binding *binding,
                         struct policy_path *error_path, struct error *err)
{
    return read_header(&(struct cursor){object, .error_path = error_path, .err = err}, binding);
}

static int read_binding(const struct cursor *at, struct list *bindings)
{
    struct cursor id = member(at, "credential_reference_id"), value = member(at, "value");
    struct header_binding *binding = NEW(struct header_binding);

    list_add(bindings, binding);
    TRY(check_object(
        at, value.value ? TEXTS("header_name", "value")
                        : TEXTS("header_name", "credential_reference_id", "prefix", "basic_user")));
    TRY(read_text(&id, &binding->credential_id));
    TRY(read_text(&value, &binding->value));
    if (binding->value && !is_header_text(binding->value))
        return invalid(&value, "must not hold a control character");
    if (!binding->value && !id_is_valid(binding->credential_id ?: "", ""))
        return invalid(&id, "must be the id of a credential reference");
    return read_header(at, binding);
}

static int check_method(const struct cursor *at, struct list *items UNUSED)
{
    const char *method;

    TRY(read_text(at, &method));
    return text_made_of(method, LETTERS "-", MAX_TOKEN_LENGTH)
               ? 0
               : invalid(at, "must be an HTTP method such as GET");
}

static int read_destination(const struct cursor *at, struct credential_rule *rule)
{
    struct cursor host = member(at, "exact_host"), wildcard = member(at, "wildcard_host"),
                  port = member(at, "port"), path = member(at, "path_prefix");
    const char *text;

    TRY(check_object(at, TEXTS("exact_host", "wildcard_host", "port", "path_prefix")));
    if (host.value && wildcard.value)
        return invalid(at, "must have exactly one of exact_host and wildcard_host");
    rule->host.is_wildcard = wildcard.value != NULL;
    TRY(read_text(wildcard.value ? &wildcard : &host, &text));
    TRY(wildcard.value ? read_wildcard(&wildcard, text, &rule->host.domain)
                       : read_domain(&host, text, &rule->host.domain));
    if (port.value)
        TRY(check_port(&port, NULL));
    rule->port = (int)json_integer_value(port.value) ?: HTTPS_PORT;
    TRY(read_text(&path, &rule->path_prefix));
    if (rule->path_prefix && (*rule->path_prefix != '/' || strpbrk(rule->path_prefix, "?# ")))
        return invalid(&path, "must start with / and have no query");
    return 0;
}

static int read_credential_rule(const struct cursor *at, struct list *rules)
{
    struct cursor id = member(at, "rule_id"), destination = member(at, "destination"),
                  methods = member(at, "supported_http_methods"),
                  bindings = member(at, "credential_header_bindings");
    struct credential_rule *rule = NEW(struct credential_rule);

    list_add(rules, rule);
    TRY(check_object(at, TEXTS("rule_id", "destination", "credential_header_bindings",
                               "supported_http_methods")));
    TRY(read_text(&id, &rule->id));
    if (!rule->id || !*rule->id || !is_header_text(rule->id))
        return invalid(&id, "must be a name for the rule");
    for (size_t i = 0; i + 1 < rules->count; i++)
        if (text_equal(((struct credential_rule *)rules->items[i])->id, rule->id))
            return invalid(&id, "is the id of an earlier rule");
    TRY(read_destination(&destination, rule));
    rule->methods = methods.value;
    TRY(read_each(&methods, 1, MAX_METHODS, check_method, NULL));
    if (!bindings.value)
        return invalid(&bindings, "is required");
    return read_each(&bindings, 0, MAX_BINDINGS, read_binding, &rule->bindings);
}

static int read_egress(const struct cursor *at, struct policy *policy)
{
    struct cursor action = member(at, "default_action"), allow = member(at, "allow"),
                  deny = member(at, "deny"), precedence = member(at, "precedence");

    if (at->value)
        TRY(check_object(at, TEXTS("default_action", "precedence", "allow", "deny")));
    TRY(read_choice(&action, "deny", "allow", &policy->allows_by_default));
    TRY(read_choice(&precedence, "deny", "allow", &policy->allow_beats_deny));
    TRY(read_each(&allow, 0, MAX_RULES, read_rule, &policy->allow));
    return read_each(&deny, 0, MAX_RULES, read_rule, &policy->deny);
}

static int read_proxy_tls(const struct cursor *at, struct proxy *proxy)
{
    struct cursor name = member(at, "server_name"), roots = member(at, "ca_cert");
    AUTO_BUFFER struct buffer bundle = {0};
    const char *text;

    TRY(check_object(at, TEXTS("server_name", "ca_cert")));
    proxy->uses_tls = true;
    TRY(read_text(&name, &text));
    if (text)
        TRY(read_domain(&name, text, &proxy->server_name));
    TRY(read_text_up_to(&roots, MAX_CA_BUNDLE_LENGTH, &proxy->ca_bundle));
    if (!proxy->ca_bundle)
        return 0;
    buffer_printf(&bundle, "%s", proxy->ca_bundle);
    return ca_bundle_is_valid(&bundle) ? 0 : invalid(&roots, "must be certificates in PEM");
}

static int read_proxy(const struct cursor *at, struct policy *policy)
{
    struct cursor address = member(at, "address"), username = member(at, "username"),
                  password = member(at, "password"), sealed = member(at, "sealed_password"),
                  tls = member(at, "tls");
    struct proxy *proxy = &policy->proxy;
    const char *text;

    TRY(check_object(at, TEXTS("address", "username", "password", "sealed_password", "tls")));
    *proxy = (struct proxy){PROXY_SOCKS5, .takes_names = true};
    TRY(read_text(&address, &text));
    if (!text || !endpoint_parse(text, &proxy->endpoint))
        return invalid(&address, "must be HOST:PORT, such as proxy.example.com:1080");
    TRY(read_text_up_to(&username, MAX_PROXY_CREDENTIAL_LENGTH, &text));
    FORMAT(proxy->username, "%s", text ?: "");
    TRY(read_text_up_to(&password, MAX_PROXY_CREDENTIAL_LENGTH, &text));
    FORMAT(proxy->password, "%s", text ?: "");
    TRY(read_text(&sealed, &policy->sealed_proxy_password));
    if ((*proxy->password || sealed.value) && !*proxy->username)
        return invalid(&username, "is required with a password");
    return tls.value ? read_proxy_tls(&tls, proxy) : 0;
}

static int read_policy(const struct cursor *at, struct policy *policy)
{
    struct cursor version = member(at, "version"), egress = member(at, "egress"),
                  interception = member(at, "tls_interception"),
                  exemptions = member(at, "tls_interception_exemptions"),
                  credentials = member(at, "network_credential_rules"),
                  proxy = member(at, "egress_proxy");

    TRY(check_object(at,
                     TEXTS("version", "egress", "tls_interception", "tls_interception_exemptions",
                           "network_credential_rules", "egress_proxy")));
    if (version.value && !text_equal(json_string_value(version.value), "v1"))
        return invalid(&version, "must be v1");
    TRY(read_egress(&egress, policy));
    if (proxy.value)
        TRY(read_proxy(&proxy, policy));
    TRY(read_choice(&interception, "off", "on", &policy->intercepts_all));
    TRY(read_each(&exemptions, 0, MAX_RULES, read_rule, &policy->exemptions));
    return read_each(&credentials, 0, MAX_CREDENTIAL_RULES, read_credential_rule,
                     &policy->credential_rules);
}

int policy_parse(json_t *document, struct policy **policy, struct policy_path *error_path,
                 struct error *err)
{
    AUTO_POLICY struct policy *parsed = NEW(struct policy);

    parsed->document = json_incref(document);
    TRY(read_policy(&(struct cursor){document, .error_path = error_path, .err = err}, parsed));
    *policy = TAKE(parsed);
    return 0;
}

void release_policy(struct policy **policy)
{
    AUTO_FREE struct policy *old = TAKE(*policy);

    if (!old)
        return;
    for (size_t i = 0; i < old->credential_rules.count; i++)
        list_done_owning(&((struct credential_rule *)old->credential_rules.items[i])->bindings);
    list_done_owning(&old->credential_rules);
    list_done_owning(&old->allow);
    list_done_owning(&old->deny);
    list_done_owning(&old->exemptions);
    json_decref(old->document);
}

bool credential_rule_matches_hosts(const struct credential_rule *rule, const char *const *hosts)
{
    struct domain_pattern host;
    int port;

    for (; *hosts; hosts++)
        if (domain_pattern_parse_with_port(*hosts, &host, &port) &&
            domain_pattern_covers(&host, &rule->host) && (!port || port == rule->port))
            return true;
    return false;
}
