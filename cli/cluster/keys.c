#include "cli/cluster/keys.h"

#include <string.h>

#include "cli/cluster/certificate.h"
#include "cli/cluster/nats_auth.h"
#include "common/security/ticket.h"
#include "common/storage/store.h"
#include "lib/alloc.h"
#include "lib/id.h"
#include "lib/net/ca_bundle.h"
#include "lib/os/file.h"
#include "lib/text.h"

#define DEFAULT_CLUSTER_LEASE "60s"

static const struct {
    enum setting setting;
    const char *file;
} generated_keys[] = {
    {SETTING_OPERATOR_KEY, OPERATOR_KEY_FILE},
    {SETTING_TICKET_KEY, "ticket-key"},
    {SETTING_CREDENTIAL_KEY, "credential-key"},
    {SETTING_GATEWAY_KEY, "gateway-key"},
    {SETTING_BUS_KEY, "bus-key"},
    {SETTING_BUILD_KEY, "build-key"},
};

int keys_load_secret(const char *directory, const char *name, const char **secret,
                     struct error *err)
{
    static struct list secrets; /* keeps them reachable, since they are never freed */
    AUTO_FREE char *path = xasprintf("%s/%s", directory, name);
    struct token fresh = token_new();

    TRY(directory_make_durably(directory, 0700, err));
    if (!file_exists(path))
        TRY(file_replace_durably(path, (struct bytes){fresh.text, strlen(fresh.text)}, 0600, err));
    *secret = file_read_line(path);
    list_add(&secrets, *secret);
    return *secret && **secret ? 0 : fail(err, EINVAL, "%s is empty or unreadable", path);
}

int keys_load(const char *directory, struct error *err)
{
    for (size_t i = 0; i < COUNT(generated_keys); i++) {
        const char *secret;

        TRY(keys_load_secret(directory, generated_keys[i].file, &secret, err));
        setting_override(generated_keys[i].setting, secret);
    }
    return 0;
}

void keys_set_control_plane_credentials(enum program service)
{
    setting_take(SETTING_NATS_CREDENTIAL, service == PROGRAM_TAP ? nats_auth_read_only_credential()
                                                                 : nats_auth_credential(NULL));
}

void keys_set_node_credentials(void)
{
    const char *id = setting_text(SETTING_NODE_ID);

    setting_take(SETTING_NATS_CREDENTIAL, nats_auth_credential(id));
    setting_take(SETTING_NODE_KEY, node_key_derive(id));
}

static char *nats_urls(const char *hosts, const char *port)
{
    AUTO_FREE char *copy = xstrdup(hosts);
    struct buffer urls = {0};

    for (char *rest = copy, *host; (host = strsep(&rest, ","));)
        buffer_printf(&urls, "%stls://%s:%s", urls.length ? "," : "", host, port);
    return buffer_take_text(&urls);
}

int keys_configure_public_nats(const char *directory, const char *destination,
                               const char *server_directory, struct buffer *configuration,
                               struct error *err)
{
    const char *hosts = setting_required(SETTING_ADVERTISE), *port = setting_text(SETTING_BUS_PORT);
    AUTO_FREE char *names = xasprintf("%s," LOOPBACK, hosts);
    AUTO_FREE char *ca_path = NULL;

    if (certificate_issue(directory, names, destination, &ca_path, err) < 0)
        return fail_context(err, "--advertise");
    buffer_printf(configuration,
                  "port: %s\nping_interval: 5s\n"
                  "tls { cert_file: \"%s/server.crt\", key_file: \"%s/server.key\", timeout: 5 }\n",
                  port, server_directory, server_directory);
    setting_take(SETTING_NATS_URL, nats_urls(hosts, port));
    setting_take(SETTING_NATS_CA, TAKE(ca_path));
    return ca_bundle_inline(SETTING_NATS_CA, err);
}

int keys_check_shared_settings(struct error *err)
{
    const char *objects = setting_given(SETTING_OBJECTS);

    if (!objects || (*objects != '/' && !text_after(objects, S3_SCHEME)))
        return fail(err, EINVAL,
                    "a cluster needs --objects: s3://BUCKET, or the absolute path of a directory "
                    "that all nodes share");
    setting_override(SETTING_LEASE, setting_given(SETTING_LEASE) ?: DEFAULT_CLUSTER_LEASE);
    return ca_bundle_inline(SETTING_S3_CA, err);
}

int keys_write_invite_settings(const char *directory, struct error *err)
{
    AUTO_FREE char *path = xasprintf("%s/" INVITE_SETTINGS_FILE, directory);
    AUTO_BUFFER struct buffer text = {0};

    TRY(settings_write(&text, PROGRAM_INVITE, err));
    return file_replace_durably(path, buffer_bytes(&text), 0600, err);
}
