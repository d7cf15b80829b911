#include "guest/agent/trust/system.h"

#include <string.h>

#include "guest/agent/trust/files.h"
#include "lib/alloc.h"
#include "lib/os/file.h"
#include "lib/text.h"
#include "schemas/guest.h"

/* Mozilla's roots, for an image that has none. */
#define PUBLIC_ROOTS MODULES_DIRECTORY "/roots.crt"
/* As update-ca-certificates would name it. Debian's JREs import *.pem when they are installed. */
#define CA_LINK "berth.pem"
#define ROOTS_DIRECTORY "/etc/ssl/certs"
#define PEM_END "-----END CERTIFICATE-----"

/* Several of these may be links to one file. */
static const char *const bundles[] = {
    BUNDLE,
    "/etc/pki/tls/certs/ca-bundle.crt",                  /* Red Hat */
    "/etc/pki/ca-trust/extracted/pem/tls-ca-bundle.pem", /* Fedora */
    "/etc/ssl/ca-bundle.pem",                            /* SUSE */
    "/etc/ssl/cert.pem",                                 /* Alpine and Arch */
};

/* Where other distributions take local roots from when they write their bundles again. */
static const char *const anchor_directories[] = {
    "/etc/pki/ca-trust/source/anchors",          /* Red Hat and Fedora */
    "/etc/pki/trust/anchors",                    /* SUSE */
    "/etc/ca-certificates/trust-source/anchors", /* Arch */
};

/* Variables name BUNDLE, so a program would trust no public site if that had only the CA. */
static int provide_bundle(struct error *err)
{
    AUTO_BUFFER struct buffer roots = {0};

    for (size_t i = 0; i < COUNT(bundles); i++)
        if (file_exists(bundles[i]))
            return i == 0 ? 0 : guest_file_link(bundles[i], BUNDLE, err);
    TRY(guest_file_read(PUBLIC_ROOTS, &roots, err));
    return guest_file_write(BUNDLE, roots.data, err);
}

static int add_to_bundle(const char *path, const char *certificate, const char *previous,
                         struct error *err)
{
    AUTO_BUFFER struct buffer roots = {0};

    TRY(guest_file_read(path, &roots, err));
    if (strstr(roots.data, certificate))
        return 0;

    const char *old = strstr(previous, PEM_END) ? strstr(roots.data, previous) : NULL;
    if (old) {
        AUTO_FREE char *replaced = xasprintf("%.*s%s%s", (int)(old - roots.data), roots.data,
                                             certificate, old + strlen(previous));

        return guest_file_write(path, replaced, err);
    }

    bool ends_line = roots.length == 0 || roots.data[roots.length - 1] == '\n';
    AUTO_FREE char *addition = xasprintf("%s%s", ends_line ? "" : "\n", certificate);
    return guest_file_append(path, addition, err);
}

static int add_links(const struct trust *request, struct error *err)
{
    char path[PATH_MAX];

    TRY(guest_file_link(CA_FILE, ROOTS_DIRECTORY "/" CA_LINK, err));
    if (request->subject_hash)
        TRY(guest_file_link(CA_LINK, FORMAT(path, ROOTS_DIRECTORY "/%s.0", request->subject_hash),
                            err));
    for (size_t i = 0; i < COUNT(anchor_directories); i++)
        if (file_exists(anchor_directories[i]))
            TRY(guest_file_link(CA_FILE, FORMAT(path, "%s/" CA_LINK, anchor_directories[i]), err));
    return 0;
}

/* This follows no link at CA_FILE, because /usr/local may belong to an ordinary user. */
static int write_ca_file(const char *certificate, struct error *err)
{
    TRY(directory_make(CA_DIRECTORY, 0755, err));
    return file_replace(CA_FILE, (struct bytes){certificate, strlen(certificate)}, 0644, err);
}

int system_install_ca(const struct trust *request, struct error *err)
{
    AUTO_BUFFER struct buffer previous = {0};

    TRY(guest_file_read(CA_FILE, &previous, err));
    if (!text_equal(previous.data, request->certificate))
        TRY(write_ca_file(request->certificate, err));
    TRY(provide_bundle(err));
    for (size_t i = 0; i < COUNT(bundles); i++)
        if (file_exists(bundles[i]))
            TRY(add_to_bundle(bundles[i], request->certificate, previous.data, err));
    return add_links(request, err);
}
