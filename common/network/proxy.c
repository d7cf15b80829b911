#include "common/network/proxy.h"

#include <curl/curl.h>
#include <string.h>

#include "lib/alloc.h"
#include "lib/service/settings.h"
#include "lib/text.h"

#define URL_FORM "SCHEME://[USER:PASSWORD@]HOST:PORT"

static const struct scheme {
    const char *name;
    enum proxy_protocol protocol;
    bool uses_tls;
    const char *default_port;
} schemes[] = {
    {"http", PROXY_HTTP, false, "80"},
    {"https", PROXY_HTTP, true, "443"},
    {"socks5", PROXY_SOCKS5, false, "1080"},
};

bool endpoint_parse(const char *text, struct endpoint *endpoint)
{
    AUTO_FREE char *host = xstrndup(text, strcspn(text, ":"));
    int64_t port;

    *endpoint = (struct endpoint){0};
    if (!text_to_integer(text_after(text + strlen(host), ":"), 1, UINT16_MAX, &port))
        return false;
    endpoint->port = (int)port;
    return ipv4_parse(host, &endpoint->address) || domain_parse(host, &endpoint->name);
}

struct domain endpoint_host(const struct endpoint *endpoint)
{
    struct domain host = endpoint->name;

    if (!*host.text)
        FORMAT(host.text, "%s", ipv4_format(endpoint->address).text);
    return host;
}

static void release_url(CURLU **url)
{
    curl_url_cleanup(*url);
}

/* Returns a new string, or NULL if the part is absent or has an escaped control character. */
static char *url_part(CURLU *url, CURLUPart part, unsigned flags)
{
    char *text = NULL;

    curl_url_get(url, part, &text, flags);

    char *copy = xstrdup(text);
    curl_free(text);
    return copy;
}

static int read_credential(CURLU *url, CURLUPart part, char *space, struct error *err)
{
    AUTO_FREE char *raw = url_part(url, part, 0);
    AUTO_FREE char *text = url_part(url, part, CURLU_URLDECODE);

    if (raw && *raw && (!text || strlen(text) > MAX_PROXY_CREDENTIAL_LENGTH))
        return fail(err, EINVAL,
                    "a user name or password has at most %d bytes, and no control character",
                    MAX_PROXY_CREDENTIAL_LENGTH);
    text_format(space, MAX_PROXY_CREDENTIAL_LENGTH + 1, "%s", text ?: "");
    return 0;
}

static const struct scheme *find_scheme(const char *url)
{
    for (size_t i = 0; i < COUNT(schemes); i++) {
        size_t length = strlen(schemes[i].name);

        if (strncasecmp(url, schemes[i].name, length) == 0 && text_after(url + length, "://"))
            return &schemes[i];
    }
    return NULL;
}

static int parse_url(const char *text, struct proxy *proxy, struct error *err)
{
    AUTO(release_url) CURLU *url = check_allocation(curl_url());
    const struct scheme *scheme = find_scheme(text);

    if (!scheme)
        return fail(err, EINVAL, "the URL must start with http://, https:// or socks5://");

    CURLUcode code = curl_url_set(url, CURLUPART_URL, text, CURLU_NON_SUPPORT_SCHEME);
    if (code != CURLUE_OK)
        return fail(err, EINVAL,
                    "%s; the form is " URL_FORM ", with %%XX for @ : / ? # in a password",
                    curl_url_strerror(code));

    AUTO_FREE char *host = url_part(url, CURLUPART_HOST, 0);
    AUTO_FREE char *port = url_part(url, CURLUPART_PORT, 0);
    AUTO_FREE char *path = url_part(url, CURLUPART_PATH, 0);
    AUTO_FREE char *endpoint = xasprintf("%s:%s", host ?: "", port ?: scheme->default_port);
    if (!text_equal(path, "/") || strpbrk(text, "?#"))
        return fail(err, EINVAL, "the URL must have no path or query; the form is " URL_FORM);
    if (!endpoint_parse(endpoint, &proxy->endpoint))
        return fail(err, EINVAL,
                    "the URL needs a name or an IPv4 address, and a port from 1 to 65535");
    proxy->protocol = scheme->protocol;
    proxy->uses_tls = scheme->uses_tls;
    TRY(read_credential(url, CURLUPART_USER, proxy->username, err));
    TRY(read_credential(url, CURLUPART_PASSWORD, proxy->password, err));
    return *proxy->password && !*proxy->username
               ? fail(err, EINVAL, "the URL has a password but no user name")
               : 0;
}

/* Takes the spellings that are common in NO_PROXY: example.com, .example.com and *.example.com. */
static int add_exception(struct proxy_settings *settings, const char *text, struct error *err)
{
    struct cidr_list *ranges = &settings->excepted_ranges;
    struct domain name;
    struct cidr range;

    if (domain_parse(text_after(text, "*.") ?: text_after(text, ".") ?: text, &name)) {
        list_add(&settings->excepted_names, xstrdup(name.text));
        return 0;
    }
    if (!cidr_parse(text, &range))
        return fail(err, EINVAL, "'%s' is not a domain, an IPv4 address or a range", text);
    if (ranges->count == MAX_LISTED_CIDRS)
        return fail(err, EINVAL, "there are more than %d addresses and ranges", MAX_LISTED_CIDRS);
    ranges->items[ranges->count++] = range;
    return 0;
}

int proxy_settings_read(struct proxy_settings *settings, struct error *err)
{
    const char *url = setting_text(SETTING_EGRESS_PROXY);
    AUTO_FREE char *exceptions = xstrdup(setting_text(SETTING_EGRESS_PROXY_EXCEPT));
    bool takes_names = text_equal(setting_text(SETTING_EGRESS_PROXY_TARGET), "name");

    if (!url && (exceptions || takes_names))
        return fail(err, EINVAL, "--egress-proxy-%s needs --egress-proxy",
                    exceptions ? "except" : "target");
    if (url && parse_url(url, &settings->proxy, err) < 0)
        return fail_context(err, "--egress-proxy");
    settings->proxy.takes_names = takes_names;
    for (char *rest = exceptions, *item; (item = strsep(&rest, ", "));)
        if (*item && add_exception(settings, item, err) < 0)
            return fail_context(err, "--egress-proxy-except");
    return 0;
}

void proxy_settings_done(struct proxy_settings *settings)
{
    list_done_owning(&settings->excepted_names);
}
