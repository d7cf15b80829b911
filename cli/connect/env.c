/* `berth env`. */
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
#include "lib/service/settings.h"

#define LOOPBACK_URL "http://127.0.0.1:"
#define NAMED_HOST "api." LOCAL_DOMAIN
#define MAX_ROOTS_SIZE MIB(16)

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

    if (getaddrinfo(NAMED_HOST, NULL, &(struct addrinfo){.ai_family = AF_INET}, &found) != 0)
        return false;

    bool is_loopback =
        ((struct sockaddr_in *)found->ai_addr)->sin_addr.s_addr == htonl(INADDR_LOOPBACK);
    freeaddrinfo(found);
    return is_loopback;
}

/* Points `variable` to a file of the roots that it stands for now, and the stack's authority. */
static int export_roots(const char *variable, const char *fallback, const char *port,
                        const char *authority, struct error *err)
{
    const char *present = file_exists(getenv(variable) ?: "") ? getenv(variable) : fallback;
    AUTO_FREE char *name = xasprintf("%s-%s.pem", variable, port);
    AUTO_FREE char *path = profile_home_path(name);
    AUTO_FREE char *directory = xstrdup(path);
    AUTO_BUFFER struct buffer roots = {0};

    if (present)
        TRY(file_read(present, MAX_ROOTS_SIZE, &roots, err));
    if (!strstr(roots.data ?: "", authority))
        buffer_printf(&roots, "\n%s", authority);
    TRY(directory_make(dirname(directory), 0700, err));
    TRY(file_replace(path, buffer_bytes(&roots), 0644, err));
    print_export(variable, path);
    return 0;
}

/* E2B's clients reach a sandbox's ports, and the older ones its interpreter, only by HTTPS. */
static int export_trust(const char *port, struct error *err)
{
    json_auto_t *reply = NULL;

    TRY(client_call((struct api_request){"GET", "/loopback-authority", .reply = &reply}, err));

    const char *authority = json_get_text(reply, "certificate") ?: "";
    const char *system =
        file_exists(SYSTEM_CA_BUNDLE) ? SYSTEM_CA_BUNDLE : X509_get_default_cert_file();
    TRY(export_roots("SSL_CERT_FILE", system, port, authority, err));
    TRY(export_roots("REQUESTS_CA_BUNDLE", system, port, authority, err));
    return export_roots("NODE_EXTRA_CA_CERTS", NULL, port, authority, err);
}

int command_env(int argc, char **argv, struct error *err)
{
    const struct usage usage = {"berth env [OPTIONS]",
                                "Prints the variables that Berth's, SPACE's and E2B's clients "
                                "read, for eval \"$(berth env)\"."};
    const struct profile *profile;

    settings_parse(PROGRAM_CLIENT, &usage, NULL, argc, argv);
    TRY(profile_load(&profile, err));
    print_export("BERTH_URL", profile->url);
    print_export("BERTH_TOKEN", profile->token);
    print_export("SPACE_API_URL", profile->url);
    print_export("SPACE_DATA_PLANE_URL", profile->url);
    print_export("SPACE_API_TOKEN", profile->token);

    /* The API gives sandboxes names beside the one that it is reached by. */
    const char *port = text_after(profile->url, LOOPBACK_URL);
    bool is_local = text_made_of(port, DIGITS, 5);
    AUTO_FREE char *named =
        is_local && resolves_local_names() ? xasprintf("http://" NAMED_HOST ":%s", port) : NULL;
    AUTO_FREE char *key = xasprintf("e2b_%s", profile->token);
    print_export("E2B_API_URL", named ?: profile->url);
    print_export("E2B_SANDBOX_URL", profile->url);
    print_export("E2B_VOLUME_API_URL", profile->url);
    print_export("E2B_API_KEY", key);
    return is_local ? export_trust(port, err) : 0;
}
