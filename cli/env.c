/* `berth env`. */
#include "cli/commands.h"
#include "cli/profile.h"
#include "lib/settings.h"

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

int command_env(int argc, char **argv, struct error *err)
{
    const struct usage usage = {
        "berth env [OPTIONS]",
        "Prints the variables that clients read, for eval \"$(berth env)\"."};
    const struct profile *profile;

    settings_parse(FOR_CLIENT, &usage, NULL, argc, argv);
    TRY(profile_load(&profile, err));
    print_export("BERTH_URL", profile->url);
    print_export("BERTH_TOKEN", profile->token);
    print_export("SPACE_API_URL", profile->url);
    print_export("SPACE_DATA_PLANE_URL", profile->url);
    print_export("SPACE_API_TOKEN", profile->token);
    return 0;
}
