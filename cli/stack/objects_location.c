#include "cli/stack/objects_location.h"

#include <stdlib.h>
#include <string.h>

#include "cli/supervisor/state_directory.h"
#include "common/storage/store.h"
#include "lib/alloc.h"
#include "lib/os/file.h"
#include "lib/service/settings.h"
#include "lib/text.h"

#define LOCATION_FILE "objects-location"

/*
 * Returns one spelling for each place, which the caller frees. A relative path begins at /, because
 * that is where the services run.
 */
static char *canonical(const char *location)
{
    bool is_relative = *location != '/' && !text_after(location, S3_SCHEME);
    AUTO_FREE char *text = xasprintf("%s%s", is_relative ? "/" : "", location);

    for (size_t length = strlen(text); length > 1 && text[length - 1] == '/'; length--)
        text[length - 1] = '\0';
    return (*text == '/' ? realpath(text, NULL) : NULL) ?: TAKE(text);
}

static bool is_same_place(const char *left, const char *right)
{
    AUTO_FREE char *left_place = canonical(left);
    AUTO_FREE char *right_place = canonical(right);

    return text_equal(left_place, right_place);
}

static int check_nothing_is_left(const char *objects, const char *location, struct error *err)
{
    AUTO_FREE char *indexes = xasprintf("%s/" INDEXES_PREFIX, objects);
    AUTO_OWNING_LIST struct list names = {0};

    if (!is_same_place(location, objects) && file_exists(indexes))
        TRY(directory_list(indexes, &names, err));
    if (names.count == 0)
        return 0;
    return fail(err, EINVAL,
                "%s holds snapshots; copy its contents to %s, unless the stack already runs from "
                "there, and then rename or remove it",
                objects, location);
}

int objects_location_check(struct error *err)
{
    AUTO_FREE char *objects = state_path(STATE_OBJECTS);
    AUTO_FREE char *path = state_path(LOCATION_FILE);
    AUTO_FREE char *previous = file_read_line(path);
    const char *location = setting_given(SETTING_OBJECTS) ?: objects;
    AUTO_FREE char *place = canonical(location);

    if (*location != '/' && *place == '/' && !file_exists(place))
        return fail(err, EINVAL, "--objects must be s3://BUCKET or an absolute path, not '%s'",
                    location);
    if (!previous)
        return check_nothing_is_left(objects, location, err);
    if (is_same_place(location, previous))
        return 0;
    return fail(err, EINVAL,
                "this stack keeps its snapshots in %s, so give --objects as before; or copy them "
                "to %s, and remove %s",
                previous, location, path);
}

int objects_location_save(struct error *err)
{
    const char *location = setting_given(SETTING_OBJECTS);
    AUTO_FREE char *path = state_path(LOCATION_FILE);

    if (!location)
        return 0;
    return file_replace_durably(path, (struct bytes){location, strlen(location)}, 0600, err);
}
