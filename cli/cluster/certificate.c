#include "cli/cluster/certificate.h"

#include <string.h>

#include "lib/alloc.h"
#include "lib/net/socket.h"
#include "lib/os/file.h"
#include "lib/os/program.h"
#include "lib/text.h"

#define CERTIFICATE_DAYS "3650"

/* Saves a program's output durably. A file that openssl wrote could be empty after a power cut. */
static int save_output(const char *const *argv, const char *path, mode_t mode, struct error *err)
{
    AUTO_BUFFER struct buffer output = {0};

    TRY(program_run(argv, &output, err));
    return file_replace_durably(path, buffer_bytes(&output), mode, err);
}

/* Creates the key unless it exists. */
static int make_key(const char *path, struct error *err)
{
    if (file_exists(path))
        return 0;
    return save_output(
        TEXTS("openssl", "genpkey", "-algorithm", "EC", "-pkeyopt", "ec_paramgen_curve:P-256"),
        path, 0600, err);
}

static int make_authority(const char *certificate, const char *key, struct error *err)
{
    TRY(make_key(key, err));
    return save_output(TEXTS("openssl", "req", "-x509", "-config", "/dev/null", "-key", key,
                             "-subj", "/CN=Berth cluster authority", "-days", CERTIFICATE_DAYS,
                             "-addext", "basicConstraints=critical,CA:TRUE", "-addext",
                             "keyUsage=critical,keyCertSign"),
                       certificate, 0644, err);
}

/* It goes through a request, because OpenSSL 3.5 prints a warning if it is given -key with -CA. */
static int make_server_certificate(const char *directory, const char *alt_names, const char *ca,
                                   const char *ca_key, struct error *err)
{
    AUTO_FREE char *key = xasprintf("%s/server.key", directory);
    AUTO_FREE char *request = xasprintf("%s/server.csr", directory);
    AUTO_FREE char *certificate = xasprintf("%s/server.crt", directory);

    TRY(make_key(key, err));
    TRY(program_run(TEXTS("openssl", "req", "-new", "-config", "/dev/null", "-key", key, "-subj",
                          "/CN=Berth cluster server", "-out", request),
                    NULL, err));
    TRY(save_output(TEXTS("openssl", "req", "-x509", "-config", "/dev/null", "-in", request, "-CA",
                          ca, "-CAkey", ca_key, "-days", CERTIFICATE_DAYS, "-copy_extensions",
                          "none", "-addext", alt_names, "-addext", "extendedKeyUsage=serverAuth"),
                    certificate, 0644, err));
    return tree_remove(request, err);
}

static int format_alt_names(const char *hosts, struct buffer *names, struct error *err)
{
    AUTO_FREE char *copy = xstrdup(hosts);
    struct error parse_error;

    for (char *rest = copy, *host; (host = strsep(&rest, ","));) {
        if (!text_made_of(host, LETTERS DIGITS ".-_", 253))
            return fail(err, EINVAL, "'%s' is not a host name or an IPv4 address", host);
        buffer_printf(names, "%sDNS:%s", names->length ? "," : "subjectAltName=", host);
        if (address_parse(&(struct address){0}, host, 0, &parse_error) == 0)
            buffer_printf(names, ",IP:%s", host);
    }
    return 0;
}

int certificate_issue(const char *directory, const char *hosts, const char *destination,
                      char **ca_path, struct error *err)
{
    AUTO_FREE char *key = xasprintf("%s/authority.key", directory);
    AUTO_BUFFER struct buffer names = {0};

    *ca_path = xasprintf("%s/authority.crt", directory);
    TRY(format_alt_names(hosts, &names, err));
    TRY(directory_make_durably(destination, 0755, err));
    if (!file_exists(*ca_path))
        TRY(make_authority(*ca_path, key, err));
    return make_server_certificate(destination, names.data, *ca_path, key, err);
}
