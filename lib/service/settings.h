/*
 * Settings, which settings.def declares. A flag overrides an environment variable, which overrides
 * the settings file, which overrides the default.
 */
#pragma once

#include <stdint.h>

#include "lib/buffer.h"
#include "lib/error.h"
#include "lib/service/options.h"

/* The programs and commands that read settings. Values can be combined as a set. */
enum program {
    PROGRAM_UP = 1 << 0,
    PROGRAM_CLIENT = 1 << 1,
    PROGRAM_API = 1 << 2,
    PROGRAM_SCHEDULER = 1 << 3,
    PROGRAM_POOL = 1 << 4,
    PROGRAM_SNAPSHOTS = 1 << 5,
    PROGRAM_NODE = 1 << 6,
    PROGRAM_KEEPER = 1 << 7,
    PROGRAM_GATEWAY = 1 << 8,
    PROGRAM_DOWN = 1 << 9,
    PROGRAM_BUILDER = 1 << 10,
    PROGRAM_TAP = 1 << 11,
    PROGRAM_INIT = 1 << 12,   /* berth cluster init, which passes the setting on */
    PROGRAM_INVITE = 1 << 13, /* berth cluster invite */
    PROGRAM_PREPARE = 1 << 14,
    PROGRAM_PROBE = 1 << 15,
    NODE_PROGRAMS = PROGRAM_SNAPSHOTS | PROGRAM_NODE | PROGRAM_KEEPER | PROGRAM_GATEWAY,
    BUS_PROGRAMS = PROGRAM_TAP | PROGRAM_BUILDER | PROGRAM_API | PROGRAM_SCHEDULER | PROGRAM_POOL |
                   PROGRAM_SNAPSHOTS | PROGRAM_NODE | PROGRAM_GATEWAY | PROGRAM_PROBE,
};

enum setting {
#define SETTING(name, ...) SETTING_##name,
#include "lib/service/settings.def"
#undef SETTING
    SETTING_COUNT
};

struct setting_row {
    const char *variable, *flag;
    /* Validates a value. `expected` describes a valid one, for the error message. */
    bool (*accepts)(const struct setting_row *row, const char *value);
    const char *expected;
    const char *argument;
    int64_t minimum, maximum;
    const char *default_value, *help;
    enum program programs;
    bool secret;
};

extern const struct setting_row setting_rows[SETTING_COUNT];

/*
 * Like options_parse, but also accepts and validates the settings of `programs`. `rows` may be
 * NULL. A row hides the flag of a setting that has its name.
 */
const char *const *settings_parse(enum program programs, const struct usage *usage,
                                  const struct option_row *rows, int argc, char **argv);
/* Sets a value as a flag would. The string is not copied. */
void setting_override(enum setting setting, const char *value);
/* Like setting_override, but takes ownership of the string. */
void setting_take(enum setting setting, char *value);
/* Reads a file of VARIABLE=VALUE lines. Skips settings that this version does not know. */
int settings_load(const char *path, struct error *err) MUST_CHECK;
/* Appends such lines for the secrets and the cluster-wide settings of `programs`. */
int settings_write(struct buffer *out, enum program programs, struct error *err) MUST_CHECK;
/* Returns the value from a flag, even if it is empty, or NULL. */
const char *setting_flag(enum setting setting);
/* Returns the value from a flag, a variable or the file, or NULL. Ignores the default. */
const char *setting_given(enum setting setting);

/* Returns the given value, or else the default, which may be NULL. */
const char *setting_text(enum setting setting);
/* These exit with a usage error if the setting has no value. */
const char *setting_required(enum setting setting);
int64_t setting_integer(enum setting setting);
int64_t setting_bytes(enum setting setting);
int64_t setting_milliseconds(enum setting setting);
double setting_ratio(enum setting setting);
