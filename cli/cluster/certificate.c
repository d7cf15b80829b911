#include "cli/cluster/certificate.h"

#include <string.h>

#include "lib/alloc.h"
#include "lib/list.h"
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

/* Creates STEM.key unless it exists, and a new STEM.crt for it. */
static int make_certificate(const char *stem, const char *subject, const char *const *options,
                            struct error *err)
{
    AUTO_FREE char *key = xasprintf("%s.key", stem);
    AUTO_FREE char *certificate = xasprintf("%s.crt", stem);
    AUTO_OWNING_LIST struct list argv = {0};

    if (!file_exists(key))
        TRY(save_output(
            TEXTS("openssl", "genpkey", "-algorithm", "EC", "-pkeyopt", "ec_paramgen_curve:P-256"),
            key, 0600, err));
    list_add_copies(&argv, TEXTS("openssl", "req", "-x509", "-config", "/dev/null", "-key", key,
                                 "-subj", subject, "-days", CERTIFICATE_DAYS));
    list_add_copies(&argv, options);
    return save_output(list_array(&argv), certificate, 0644, err);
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
    AUTO_FREE char *stem = xasprintf("%s/authority", directory);
    AUTO_FREE char *key = xasprintf("%s.key", stem);
    AUTO_FREE char *server = xasprintf("%s/server", destination);
    AUTO_BUFFER struct buffer names = {0};

    *ca_path = xasprintf("%s.crt", stem);
    TRY(format_alt_names(hosts, &names, err));
    TRY(directory_make_durably(destination, 0755, err));
    if (!file_exists(*ca_path))
        TRY(make_certificate(stem, "/CN=Berth cluster authority",
                             TEXTS("-addext", "basicConstraints=critical,CA:TRUE", "-addext",
                                   "keyUsage=critical,keyCertSign"),
                             err));
    return make_certificate(server, "/CN=Berth cluster server",
                            TEXTS("-CA", *ca_path, "-CAkey", key, "-addext", names.data, "-addext",
                                  "extendedKeyUsage=serverAuth"),
                            err);
}
