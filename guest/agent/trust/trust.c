#include "guest/agent/trust/trust.h"

#include <string.h>
#include <sys/stat.h>

#include "guest/agent/system/systemd.h"
#include "guest/agent/trust/browsers.h"
#include "guest/agent/trust/java.h"
#include "guest/agent/trust/system.h"
#include "lib/log.h"
#include "lib/os/file.h"
#include "lib/os/users.h"
#include "lib/text.h"

/* The last request, for an agent that systemd has restarted. */
#define SAVED_REQUEST AGENT_DIRECTORY "/trust"

static int (*const installers[])(const struct trust *request, struct error *err) = {
    system_install_ca, java_install_ca, nss_install_ca, chromium_install_ca, firefox_install_ca,
};

/* The files that the installers read, and that users change. */
static const char *const watched_files[] = {BUNDLE, USERS_FILE, FIREFOX_POLICIES,
                                            FIREFOX_OWN_POLICIES};

/*
 * Most are only set when they are needed, because they have other effects. For example, Node starts
 * more slowly, and Python's requests prefers them to a session's `verify`.
 */
static const struct {
    const char *entry;
    bool for_browsers; /* or for a client that imitates one */
} variables[] = {
    {"SSL_CERT_FILE=" BUNDLE, true},
    {"PLAYWRIGHT_FIREFOX_POLICIES_JSON=" PLAYWRIGHT_POLICIES, true},
    {"CURL_CA_BUNDLE=" BUNDLE},
    {"REQUESTS_CA_BUNDLE=" BUNDLE},
    {"GIT_SSL_CAINFO=" BUNDLE},
    {"PIP_CERT=" BUNDLE},
    {"GRPC_DEFAULT_SSL_ROOTS_FILE_PATH=" BUNDLE},
    {"NODE_EXTRA_CA_CERTS=" CA_FILE},
};

static const struct trust *installed;

static bool watched_files_changed(void)
{
    static struct stat seen[COUNT(watched_files)];
    bool changed = false;

    for (size_t i = 0; i < COUNT(watched_files); i++) {
        struct stat now = {0};

        stat(watched_files[i], &now);
        changed |= now.st_ino != seen[i].st_ino || now.st_size != seen[i].st_size ||
                   memcmp(&now.st_ctim, &seen[i].st_ctim, sizeof(now.st_ctim)) != 0;
        seen[i] = now;
    }
    return changed;
}

/* Files that the guest has damaged must not stop it from waking, or from running commands. */
static void install(void)
{
    struct error err;

    for (size_t i = 0; i < COUNT(installers); i++)
        if (installers[i](installed, &err) < 0)
            log_warning("trust the gateway: %s", err.message);
    watched_files_changed();
}

int serve_trust(struct call *call, struct error *err)
{
    const struct trust *request = call->request;
    bool is_new = !installed || !text_equal(installed->certificate, request->certificate) ||
                  installed->browsers_only != request->browsers_only;

    if (is_new) {
        record_free(installed);
        installed = record_copy(MESSAGE_OF(trust, request));
        install();
    }
    if (is_new && systemd_runs_agent() &&
        record_save(SAVED_REQUEST, MESSAGE_OF(trust, request), err) < 0)
        log_warning("%s", err->message);
    return call_send_done(call, 0, err);
}

void trust_update(void)
{
    struct error err;

    if (!installed && systemd_runs_agent() && file_exists(SAVED_REQUEST) &&
        record_load(TYPE(trust), SAVED_REQUEST, &installed, &err) < 0)
        log_warning("%s", err.message);
    /* Without the CA's file, the user has opted out, or a build has replaced the whole disk. */
    if (installed && watched_files_changed() && file_exists(CA_FILE))
        install();
}

void trust_add_variables(struct list *environment)
{
    for (size_t i = 0; installed && i < COUNT(variables); i++)
        if (variables[i].for_browsers || !installed->browsers_only)
            list_add_copies(environment, TEXTS(variables[i].entry));
}

const char *trust_java_option(void)
{
    return installed && !installed->browsers_only ? "-Djavax.net.ssl.trustStore=" JAVA_STORE : NULL;
}
