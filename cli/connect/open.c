/* `berth open`: signs in to the web console with a one-time link. */
#include <fcntl.h>
#include <string.h>

#include "cli/client/client.h"
#include "cli/client/lookup.h"
#include "cli/client/profile.h"
#include "cli/commands.h"
#include "lib/alloc.h"
#include "lib/os/program.h"

static bool has_browser(void)
{
    return getenv("BROWSER") || getenv("DISPLAY") || getenv("WAYLAND_DISPLAY");
}

/*
 * Any user can read a program's arguments, so the browser is given a private file that redirects to
 * the link. The file is in the home directory, because a browser in a snap can read no other, and
 * it is removed once the link has expired. xdg-open may turn into the browser, so it is detached
 * from this terminal.
 */
static int open_in_browser(const char *link, struct error *err)
{
    static const char script[] = "(sleep 120; rm -f \"$0\") <&- >&- 2>&- & exec xdg-open \"$0\"";
    AUTO_FREE char *path = xasprintf("%s/berth-sign-in-XXXXXX.html", getenv("HOME") ?: P_tmpdir);
    AUTO_CLOSE int page = mkostemps(path, strlen(".html"), O_CLOEXEC);
    AUTO_BUFFER struct buffer escaped = {0};

    for (const char *at = link; *at; at++)
        buffer_printf(&escaped, strchr("\"&", *at) ? "&#%d;" : "%c", *at);
    if (page < 0 || dprintf(page, "<!doctype html><meta http-equiv=refresh content=\"0;url=%s\">\n",
                            escaped.data) < 0)
        return fail_errno(err, "%s", path);
    return program_run(TEXTS("setsid", "--fork", "sh", "-c", script, path), NULL, err);
}

int command_open(struct invocation *invocation, struct error *err)
{
    const struct usage usage = {
        "berth open [OPTIONS] [SANDBOX]",
        "Prints a link that signs in to the console, and opens it if there is a browser.\n"
        "The link works once, and expires after two minutes.",
        .max_operands = 1};
    bool only_print = false;
    const struct option_row options[] = {
        {"print", .flag = &only_print, .help = "Do not start a browser"}, {0}};
    const char *const *operands = command_parse(invocation, &usage, options);
    const struct profile *profile;
    json_auto_t *sign_in = NULL;
    struct id id = {0};

    TRY(profile_load(&profile, err));
    if (operands[0])
        TRY(sandbox_resolve(operands[0], &id, err));
    TRY(client_call((struct api_request){"POST", "/sign-ins", .reply = &sign_in}, err));

    /* The code goes in the URL's fragment, which a browser never sends to a server. */
    AUTO_FREE char *link =
        xasprintf("%s/#code=%s%s%s", profile->url, json_get_text(sign_in, "code") ?: "",
                  operands[0] ? "/sandboxes/" : "", id.text);
    if (puts(link) == EOF || fflush(stdout) != 0)
        return fail_errno(err, "write");
    if (only_print || !has_browser())
        return 0;
    return open_in_browser(link, err);
}
