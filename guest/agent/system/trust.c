#include "guest/agent/system/trust.h"

#include <string.h>

#include "guest/agent/system/systemd.h"
#include "lib/alloc.h"
#include "lib/log.h"
#include "lib/os/file.h"
#include "lib/text.h"

/* A certificate in this directory survives update-ca-certificates. */
#define CA_DIRECTORY "/usr/local/share/ca-certificates"
#define CA_FILE CA_DIRECTORY "/berth.crt"
#define BUNDLE_DIRECTORY "/etc/ssl/certs"
#define BUNDLE BUNDLE_DIRECTORY "/ca-certificates.crt"
#define RED_HAT_BUNDLE "/etc/pki/tls/certs/ca-bundle.crt"
/* Tells an agent that systemd has restarted that a CA is installed. */
#define INSTALLED_MARKER AGENT_DIRECTORY "/trusts-gateway"
#define MAX_BUNDLE_SIZE MIB(16)

static char *installed_certificate;

static int read_if_exists(const char *path, struct buffer *content, struct error *err)
{
    buffer_append(content, "", 0);
    return file_read(path, MAX_BUNDLE_SIZE, content, err) < 0 && err->code != ENOENT ? failed(err)
                                                                                     : 0;
}

/* Adds the certificate to the system's bundle, replacing the one that was installed before. */
static int install(const char *certificate, struct error *err)
{
    AUTO_BUFFER struct buffer previous = {0};
    AUTO_BUFFER struct buffer roots = {0};
    AUTO_BUFFER struct buffer bundle = {0};

    TRY(read_if_exists(CA_FILE, &previous, err));
    TRY(read_if_exists(file_exists(BUNDLE) ? BUNDLE : RED_HAT_BUNDLE, &roots, err));
    if (strcmp(previous.data, certificate) == 0 && strstr(roots.data, certificate))
        return 0;

    const char *old = strstr(roots.data, previous.data);
    buffer_append(&bundle, roots.data, old ? (size_t)(old - roots.data) : roots.length);
    buffer_printf(&bundle, "%s", old ? old + previous.length : "");
    buffer_printf(&bundle, "%s%s",
                  bundle.length && bundle.data[bundle.length - 1] != '\n' ? "\n" : "", certificate);
    TRY(directory_make(BUNDLE_DIRECTORY, 0755, err));
    TRY(file_replace(BUNDLE, buffer_bytes(&bundle), 0644, err));
    TRY(directory_make(CA_DIRECTORY, 0755, err));
    return file_replace(CA_FILE, (struct bytes){certificate, strlen(certificate)}, 0644, err);
}

int serve_trust(struct call *call, struct error *err)
{
    const struct trust *request = call->request;

    /* Files that the guest has damaged must not stop it from waking. */
    if (!text_equal(installed_certificate, request->certificate) &&
        install(request->certificate, err) < 0)
        log_warning("%s", err->message);
    if (systemd_runs_agent() &&
        file_replace(INSTALLED_MARKER, (struct bytes){"", 0}, 0644, err) < 0)
        log_warning("%s", err->message);
    free(installed_certificate);
    installed_certificate = xstrdup(request->certificate);
    return call_send_done(call, 0, err);
}

const char *const *trust_variables(void)
{
    static const char *const variables[] = {
        "SSL_CERT_FILE=" BUNDLE,
        "CURL_CA_BUNDLE=" BUNDLE,
        "REQUESTS_CA_BUNDLE=" BUNDLE,
        "GIT_SSL_CAINFO=" BUNDLE,
        "PIP_CERT=" BUNDLE,
        "NODE_EXTRA_CA_CERTS=" CA_FILE,
        NULL,
    };
    static const char *const none[] = {NULL};

    return installed_certificate || (systemd_runs_agent() && file_exists(INSTALLED_MARKER))
               ? variables
               : none;
}
