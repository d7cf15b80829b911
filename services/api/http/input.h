/*
 * Reading the fields of a request. A field that is absent or null leaves its variable as it was;
 * one that is wrong refuses the request by its full name.
 */
#pragma once

#include "lib/list.h"
#include "services/api/http/request.h"

#define MAX_PATH_LENGTH 4096
#define MAX_USER_LENGTH 63
#define MAX_SIGNAL_NUMBER 64

/* An object in a request. `prefix` is "" at the top, and such as "resources." further in. */
struct input {
    struct request *request;
    json_t *object;
    char prefix[96];
};

enum presence { MAY, MUST };

struct input input_of_body(struct request *request);
/* Its values are all text, and input_integer and input_boolean read them so. */
struct input input_of_query(struct request *request);

/* NULL if absent or null. */
json_t *input_get(const struct input *input, const char *name);
int input_refuse(const struct input *input, const char *name, struct error *err, const char *format,
                 ...) PRINTF(4, 5);

/* `inner` is empty if the field is absent. */
int input_object(const struct input *input, const char *name, struct input *inner,
                 struct error *err) MUST_CHECK;
/* Its members go by their index, as in input_text(inner, "0", …). Returns how many there are. */
int input_array(const struct input *input, const char *name, size_t most, struct input *inner,
                struct error *err) MUST_CHECK;

/* Text with no NUL, which lives as long as the request. */
int input_text(const struct input *input, const char *name, enum presence presence, size_t longest,
               const char **text, struct error *err) MUST_CHECK;
/* One of some words. */
int input_choice(const struct input *input, const char *name, enum presence presence,
                 const char *const *choices, const char **choice, struct error *err) MUST_CHECK;
/*
 * NAME_base64 may stand in for a string, or an array or object of strings, with bytes that JSON
 * cannot hold. This gives the field what that twin spells, if it is there.
 */
int input_decode_base64_variant(const struct input *input, const char *name, struct error *err)
    MUST_CHECK;
/* input_text for a field that may have a twin. */
int input_raw_text(const struct input *input, const char *name, enum presence presence,
                   size_t longest, const char **text, struct error *err) MUST_CHECK;
int input_base64(const struct input *input, const char *name, enum presence presence,
                 size_t longest, struct buffer *bytes, struct error *err) MUST_CHECK;
int input_integer(const struct input *input, const char *name, enum presence presence,
                  int64_t least, int64_t most, int64_t *number, struct error *err) MUST_CHECK;
int input_boolean(const struct input *input, const char *name, bool *truth, struct error *err)
    MUST_CHECK;
int input_duration(const struct input *input, const char *name, enum presence presence,
                   int64_t *milliseconds, struct error *err) MUST_CHECK;

/* Adds NAME=value strings, for the list to own, from an object of variables. */
int input_environment(const struct input *input, const char *name, struct list *entries,
                      struct error *err) MUST_CHECK;
int input_metadata(const struct input *input, const char *name, struct error *err) MUST_CHECK;
/* For an object that is stored whole, with fields that nothing reads: refuses a NUL anywhere. */
int input_check_storable(const struct input *input, struct error *err) MUST_CHECK;
