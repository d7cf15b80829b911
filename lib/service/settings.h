/* Settings, declared in settings.def. A flag beats a variable, then a file, then the default. */
#pragma once

#include <stdint.h>

#include "lib/buffer.h"
#include "lib/error.h"
#include "lib/service/options.h"

enum audience {
    FOR_UP = 1 << 0,
    FOR_CLIENT = 1 << 1,
    FOR_API = 1 << 2,
    FOR_SCHEDULER = 1 << 3,
    FOR_POOL = 1 << 4,
    FOR_SNAPSHOTS = 1 << 5,
    FOR_NODE = 1 << 6,
    FOR_KEEPER = 1 << 7,
    FOR_GATEWAY = 1 << 8,
    FOR_DOWN = 1 << 9,
    FOR_BUILDER = 1 << 10,
    FOR_TAP = 1 << 11,
    FOR_INIT = 1 << 12,   /* berth cluster init takes it, and passes it on */
    FOR_INVITE = 1 << 13, /* berth cluster invite needs it */
    FOR_PREPARE = 1 << 14,
    FOR_PROBE = 1 << 15,
    FOR_A_NODE = FOR_SNAPSHOTS | FOR_NODE | FOR_KEEPER | FOR_GATEWAY,
    FOR_BUS = FOR_TAP | FOR_BUILDER | FOR_API | FOR_SCHEDULER | FOR_POOL | FOR_SNAPSHOTS |
              FOR_NODE | FOR_GATEWAY | FOR_PROBE,
};

enum setting {
#define SETTING(name, ...) SETTING_##name,
#include "lib/service/settings.def"
#undef SETTING
    SETTING_COUNT
};

struct setting_row {
    const char *variable, *flag;
    /* Whether a value is well formed, and what to tell a user whose value is not. */
    bool (*accepts)(const struct setting_row *row, const char *value);
    const char *expected;
    const char *argument;
    int64_t least, most;
    const char *fallback, *help;
    enum audience audience;
    bool secret;
};

extern const struct setting_row setting_rows[SETTING_COUNT];

/* options_parse, with the audience's settings added to `rows` (which may be NULL) and checked. */
const char *const *settings_parse(enum audience audience, const struct usage *usage,
                                  const struct option_row *rows, int argc, char **argv);
/* The value must outlive its use. */
void setting_override(enum setting setting, const char *value);
/* Takes the value. */
void setting_take(enum setting setting, char *value);
/* Reads lines of VARIABLE=VALUE, and skips those of settings that this version does not have. */
int settings_load(const char *path, struct error *err) MUST_CHECK;
/* Appends such lines: the audience's secrets, and its settings that hold for a whole cluster. */
int settings_write(struct buffer *out, enum audience audience, struct error *err) MUST_CHECK;
/* NULL unless a flag, a variable or a file gave one. */
const char *setting_given(enum setting setting);

const char *setting_text(enum setting setting);
/* Ends the program if there is no value. */
const char *setting_required(enum setting setting);
int64_t setting_integer(enum setting setting);
int64_t setting_bytes(enum setting setting);
int64_t setting_milliseconds(enum setting setting);
double setting_ratio(enum setting setting);
