#include "cli/templates/logins.h"

#include <string.h>

#include "lib/alloc.h"
#include "lib/digest.h"
#include "lib/list.h"
#include "lib/os/file.h"
#include "lib/os/program.h"
#include "lib/text.h"

#define DOCKER_HUB "index.docker.io"
#define DOCKER_HUB_SERVER "https://" DOCKER_HUB "/v1/"

/* Returns the host of a server's URL. The caller frees it. */
static char *host_of(const char *server)
{
    const char *start = text_after(strstr(server, "://"), "://") ?: server;
    AUTO_FREE char *host = xstrndup(start, strcspn(start, "/"));

    return text_equal(host, "docker.io") ? xstrdup(DOCKER_HUB) : TAKE(host);
}

/* Returns the registry of a recipe's `from`, or NULL if it needs none. The caller frees it. */
static char *registry_of(const json_t *from)
{
    const char *image = json_get_text(from, "image");

    if (!image || text_equal(image, "scratch"))
        return NULL;

    AUTO_FREE char *first = host_of(image);
    bool is_host = strchr(image, '/') && (strpbrk(first, ".:") || text_equal(first, "localhost"));
    return is_host ? TAKE(first) : xstrdup(DOCKER_HUB);
}

static int read_configuration(json_t **configuration, struct error *err)
{
    const char *directory = getenv("DOCKER_CONFIG");
    AUTO_FREE char *path = directory && *directory
                               ? xasprintf("%s/config.json", directory)
                               : xasprintf("%s/.docker/config.json", getenv("HOME") ?: "");
    AUTO_BUFFER struct buffer text = {0};
    json_error_t error;

    if (*configuration || !file_exists(path))
        return 0;
    TRY(file_read(path, MIB(1), &text, err));
    if (text_after(text.data, "\uFEFF"))
        buffer_consume(&text, strlen("\uFEFF"));
    if (text.length && !(*configuration = json_parse_untrusted(buffer_bytes(&text), 0, &error)))
        return fail(err, EINVAL, "%s, line %d: it is not valid JSON", path, error.line);
    return 0;
}

static void set_login(json_t *from, const char *user, const char *password)
{
    /* That user marks an identity token, which is not a password. */
    if (!user || !*user || !password || text_equal(user, "<token>"))
        return;
    json_object_set_new(from, "username", json_text(user));
    json_object_set_new(from, "password", json_text(password));
}

/* A helper also fails if it has no login, and the image may well be public. */
static void ask_helper(const char *helper, const char *registry, json_t *from)
{
    const char *server = text_equal(registry, DOCKER_HUB) ? DOCKER_HUB_SERVER : registry;
    const char *script = "printf %s \"$2\" | \"docker-credential-$1\" get";
    AUTO_BUFFER struct buffer output = {0};
    struct error err;

    if (program_run(TEXTS("sh", "-c", script, "sh", helper, server), &output, &err) < 0)
        return;

    json_auto_t *login = json_parse_untrusted(buffer_bytes(&output), 0, NULL);
    set_login(from, json_get_text(login, "Username"), json_get_text(login, "Secret"));
}

static int add_dockers_login(const json_t *configuration, const char *registry, json_t *from,
                             struct error *err)
{
    const char *helper = json_get_text(json_object_get(configuration, "credHelpers"), registry)
                             ?: json_get_text(configuration, "credsStore");
    const char *server;
    json_t *entry;

    json_object_foreach (json_object_get(configuration, "auths"), server, entry) {
        const char *encoded = json_get_text(entry, "auth");
        AUTO_FREE char *host = host_of(server);
        AUTO_BUFFER struct buffer login = {0};

        if (!text_equal(host, registry) || !encoded || !*encoded)
            continue;
        if (!base64_decode(&login, encoded, strlen(encoded)))
            return fail(err, EINVAL, "Docker's login for %s is not valid base64", server);

        char *password = login.data;
        const char *user = strsep(&password, ":");
        set_login(from, user, password);
    }
    if (helper && *helper)
        ask_helper(helper, registry, from);
    return 0;
}

int logins_add(json_t *recipe, const struct registry_options *options, struct error *err)
{
    const json_t *stages = json_object_get(recipe, "stages");
    json_t *root = json_object_get(recipe, "from");
    json_auto_t *configuration = NULL;

    while (json_object_get(root, "stage"))
        root = json_object_get(json_array_get(stages, json_get_integer(root, "stage")), "from");

    AUTO_FREE char *chosen = registry_of(root);
    for (size_t i = 0; i <= json_array_size(stages); i++) {
        json_t *from = json_object_get(json_array_get(stages, i) ?: recipe, "from");
        AUTO_FREE char *registry = registry_of(from);

        if (!registry)
            continue;
        chosen = chosen ?: xstrdup(registry);
        if (options->insecure && text_equal(registry, chosen))
            json_object_set_new(from, "insecure", json_true());
        if (options->user && text_equal(registry, chosen)) {
            set_login(from, options->user, options->password);
        } else {
            TRY(read_configuration(&configuration, err));
            TRY(add_dockers_login(configuration, registry, from, err));
        }
    }
    return 0;
}
