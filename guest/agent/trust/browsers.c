#include "guest/agent/trust/browsers.h"

#include <jansson.h>
#include <nettle/sha1.h>
#include <pwd.h>
#include <string.h>
#include <sys/stat.h>

#include "guest/agent/system/user.h"
#include "guest/agent/trust/files.h"
#include "guest/agent/trust/system.h"
#include "lib/alloc.h"
#include "lib/list.h"
#include "lib/log.h"
#include "lib/os/file.h"
#include "lib/text.h"

/* In a user's home. Chromium uses the first if it exists. Old versions know no other. */
#define NSS_DATABASE ".pki/nssdb"
#define NSS_XDG_DATABASE ".local/share/pki/nssdb"
#define NSS_MODULE_LINE "library=" MODULES_DIRECTORY "/pkcs11.so\n"
/* Of two files that set one policy, the one that sorts last wins. That should be the user's. */
#define CHROMIUM_POLICY_FILE "policies/managed/00-berth.json"
#define FIREFOX_POLICY "{\"policies\": {\"Certificates\": {\"Install\": [\"" CA_FILE "\"]}}}\n"
#define BYTE_ORDER_MARK "\xef\xbb\xbf"

static const struct {
    const char *installation, *settings;
} chromiums[] = {
    {"/etc/chromium", "/etc/chromium"},
    {"/opt/google/chrome", "/etc/opt/chrome"},
};

static bool set_field(struct nss_field *field, struct bytes value)
{
    field->length = value.length;
    return value.length > 0 && value.length <= sizeof(field->data) &&
           memcpy(field->data, value.data, value.length);
}

static int write_nss_root(const struct trust *request, struct error *err)
{
    AUTO_BUFFER struct buffer der = {0};
    struct nss_root root = {.sha1.length = SHA1_DIGEST_SIZE};
    struct sha1_ctx hash;

    if (!pem_next_certificate(&(const char *){request->certificate}, &der) ||
        !set_field(&root.certificate, buffer_bytes(&der)) ||
        !set_field(&root.subject, request->subject) || !set_field(&root.serial, request->serial))
        return fail(err, EINVAL, "the certificate's parts are missing or too long");
    sha1_init(&hash);
    sha1_update(&hash, der.length, root.certificate.data);
    sha1_digest(&hash, SHA1_DIGEST_SIZE, root.sha1.data);
    return file_replace(NSS_ROOT_FILE, (struct bytes){&root, sizeof(root)}, 0644, err);
}

/* The list of modules is a text file. NSS adds its own module, and creates the other files. */
static int add_nss_module(const struct user *user, struct error *err)
{
    AUTO_RESTORE_ROOT bool switched = user_switch(user);
    AUTO_FREE char *usual = user_path(user, NSS_DATABASE);
    AUTO_FREE char *xdg = user_path(user, NSS_XDG_DATABASE);
    const char *database = !file_exists(usual) && file_exists(xdg) ? xdg : usual;
    AUTO_FREE char *path = xasprintf("%s/pkcs11.txt", database);
    AUTO_BUFFER struct buffer modules = {0};

    TRY(guest_file_read(path, &modules, err));
    if (strstr(modules.data, NSS_MODULE_LINE))
        return 0;
    TRY(directory_make(database, 0700, err));
    return guest_file_append(path, "\n\n" NSS_MODULE_LINE "name=Berth\n\n", err);
}

/* Services have homes too, such as a database's directory, which must be left as they are. */
static bool is_person(const struct passwd *account)
{
    struct stat home;

    return (account->pw_uid == 0 || account->pw_uid >= 1000 ||
            text_after(account->pw_dir, "/home/")) &&
           stat(account->pw_dir, &home) == 0 && home.st_uid == account->pw_uid;
}

int nss_install_ca(const struct trust *request, struct error *err)
{
    AUTO_FCLOSE FILE *accounts = open_account_file(USERS_FILE);

    TRY(write_nss_root(request, err));
    for (struct passwd *account; accounts && (account = fgetpwent(accounts));) {
        struct user user = {.uid = account->pw_uid, .gid = account->pw_gid};

        FORMAT(user.home, "%s", account->pw_dir);
        if (is_person(account) && add_nss_module(&user, err) < 0)
            log_warning("%s", err->message);
    }
    return 0;
}

static int write_if_different(const char *path, const char *text, struct error *err)
{
    AUTO_BUFFER struct buffer old = {0};

    TRY(guest_file_read(path, &old, err));
    return text_equal(old.data, text) ? 0 : guest_file_write(path, text, err);
}

int chromium_install_ca(const struct trust *request, struct error *err)
{
    AUTO_FREE char *lines = xstrdup(request->certificate);
    AUTO_BUFFER struct buffer policy = {0};
    char path[PATH_MAX];

    buffer_printf(&policy, "{\"CACertificates\": [\"");
    for (char *rest = lines, *line; (line = strsep(&rest, "\n"));)
        buffer_append(&policy, line, *line == '-' ? 0 : strlen(line));
    buffer_printf(&policy, "\"]}\n");
    for (size_t i = 0; i < COUNT(chromiums); i++)
        if (file_exists(chromiums[i].installation))
            TRY(write_if_different(FORMAT(path, "%s/" CHROMIUM_POLICY_FILE, chromiums[i].settings),
                                   policy.data, err));
    return 0;
}

/* Returns the member, or adds `empty` as that. Returns NULL unless `object` is an object. */
static json_t *get_or_add(json_t *object, const char *key, json_t *empty)
{
    if (json_object_get(object, key))
        json_decref(empty);
    else
        json_object_set_new(object, key, empty);
    return json_object_get(object, key);
}

/* Adds the CA to a file of the user's, and leaves one that is not valid as it is. */
static int add_to_firefox_policies(const char *path, const char *text, struct error *err)
{
    json_auto_t *document = json_loads(text_after(text, BYTE_ORDER_MARK) ?: text, 0, NULL);
    json_t *policies = get_or_add(document, "policies", json_object());
    json_t *certificates = get_or_add(policies, "Certificates", json_object());
    json_t *files = get_or_add(certificates, "Install", json_array()), *file;
    size_t index;

    json_array_foreach (files, index, file)
        if (text_equal(json_string_value(file), CA_FILE))
            return 0;
    if (json_array_append_new(files, json_string(CA_FILE)) < 0)
        return fail(err, EINVAL, "%s is not a valid file of policies", path);

    AUTO_FREE char *changed = check_allocation(json_dumps(document, JSON_INDENT(2)));
    return guest_file_write(path, changed, err);
}

int firefox_install_ca(const struct trust *request UNUSED, struct error *err)
{
    AUTO_BUFFER struct buffer shared = {0};
    bool has_own_policies = false;

    TRY(write_if_different(PLAYWRIGHT_POLICIES, FIREFOX_POLICY, err));
    for (const char *const *path = TEXTS(FIREFOX_OWN_POLICIES); *path; path++) {
        AUTO_BUFFER struct buffer own = {0};

        TRY(guest_file_read(*path, &own, err));
        if (own.length > 0)
            TRY(add_to_firefox_policies(*path, own.data, err));
        has_own_policies |= own.length > 0;
    }

    TRY(guest_file_read(FIREFOX_POLICIES, &shared, err));
    if (shared.length > 0 && !text_equal(shared.data, FIREFOX_POLICY))
        return add_to_firefox_policies(FIREFOX_POLICIES, shared.data, err);
    if (!has_own_policies)
        return write_if_different(FIREFOX_POLICIES, FIREFOX_POLICY, err);
    /* The file that was written here earlier would hide those. */
    return shared.length > 0 ? tree_remove(FIREFOX_POLICIES, err) : 0;
}
