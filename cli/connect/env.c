/* `berth env`: prints shell commands that point client libraries at the stack. */
#include <libgen.h>
#include <netdb.h>
#include <openssl/x509.h>
#include <string.h>

#include "cli/client/client.h"
#include "cli/client/profile.h"
#include "cli/commands.h"
#include "common/network/local_domain.h"
#include "lib/alloc.h"
#include "lib/net/ca_bundle.h"
#include "lib/os/file.h"

#define LOOPBACK_URL "http://127.0.0.1:"
#define API_HOST_NAME "api." LOCAL_DOMAIN
#define MAX_BUNDLE_SIZE MIB(16)

static void print_export(const char *name, const char *value)
{
    printf("export %s='", name);
    for (; *value; value++)
        if (*value == '\'')
            fputs("'\\''", stdout);
        else
            putchar(*value);
    puts("'");
}

static bool resolves_local_names(void)
{
    struct addrinfo *found;

    if (getaddrinfo(API_HOST_NAME, NULL, &(struct addrinfo){.ai_family = AF_INET}, &found) != 0)
        return false;

    bool is_loopback =
        ((struct sockaddr_in *)found->ai_addr)->sin_addr.s_addr == htonl(INADDR_LOOPBACK);
    freeaddrinfo(found);
    return is_loopback;
}

/*
 * Points `variable` to a new CA bundle, which has the certificates that the variable names now (or
 * those in `fallback`) and the certificate of the stack's CA.
 */
static int export_ca_bundle(const char *variable, const char *fallback, const char *port,
                            const char *certificate, struct error *err)
{
    const char *current = file_exists(getenv(variable) ?: "") ? getenv(variable) : fallback;
    AUTO_FREE char *name = xasprintf("%s-%s.pem", variable, port);
    AUTO_FREE char *path = profile_home_path(name);
    AUTO_FREE char *directory = xstrdup(path);
    AUTO_BUFFER struct buffer bundle = {0};

    if (current)
        TRY(file_read(current, MAX_BUNDLE_SIZE, &bundle, err));
    if (!strstr(bundle.data ?: "", certificate))
        buffer_printf(&bundle, "\n%s", certificate);
    TRY(directory_make(dirname(directory), 0700, err));
    TRY(file_replace(path, buffer_bytes(&bundle), 0644, err));
    print_export(variable, path);
    return 0;
}

/* E2B's clients use HTTPS for a sandbox's ports, and older ones for its interpreter too. */
static int export_ca_bundles(const char *port, struct error *err)
{
    json_auto_t *reply = NULL;

    TRY(client_call((struct api_request){"GET", "/loopback-authority", .reply = &reply}, err));

    const char *certificate = json_get_text(reply, "certificate") ?: "";
    const char *system =
        file_exists(SYSTEM_CA_BUNDLE) ? SYSTEM_CA_BUNDLE : X509_get_default_cert_file();
    TRY(export_ca_bundle("SSL_CERT_FILE", system, port, certificate, err));
    TRY(export_ca_bundle("REQUESTS_CA_BUNDLE", system, port, certificate, err));
    return export_ca_bundle("NODE_EXTRA_CA_CERTS", NULL, port, certificate, err);
}

int command_env(struct invocation *invocation, struct error *err)
{
    const struct usage usage = {
        "berth env [OPTIONS]",
        "Prints the environment variables that Berth's, SPACE's and E2B's clients read.\n"
        "Use it as eval \"$(berth env)\"."};
    const struct profile *profile;

    command_parse(invocation, &usage, NULL);
    TRY(profile_load(&profile, err));
    print_export("BERTH_URL", profile->url);
    print_export("BERTH_TOKEN", profile->token);
    print_export("SPACE_API_URL", profile->url);
    print_export("SPACE_DATA_PLANE_URL", profile->url);
    print_export("SPACE_API_TOKEN", profile->token);

    /* The API derives sandboxes' host names from its own, so a name is better than an address. */
    const char *port = text_after(profile->url, LOOPBACK_URL);
    bool is_local = text_made_of(port, DIGITS, 5);
    AUTO_FREE char *named_url =
        is_local && resolves_local_names() ? xasprintf("http://" API_HOST_NAME ":%s", port) : NULL;
    if (is_local && !named_url)
        fputs("berth: names under " LOCAL_DOMAIN " do not resolve, so some clients cannot reach a "
              "sandbox's ports; install libnss-myhostname\n",
              stderr);
    AUTO_FREE char *key = xasprintf("e2b_%s", profile->token);
    print_export("E2B_API_URL", named_url ?: profile->url);
    print_export("E2B_SANDBOX_URL", profile->url);
    print_export("E2B_VOLUME_API_URL", profile->url);
    print_export("E2B_API_KEY", key);
    return is_local ? export_ca_bundles(port, err) : 0;
}
