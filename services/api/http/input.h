/*
 * Reads and validates the fields of a request. If a field is absent or null, its output variable
 * keeps its value, which serves as the default. An invalid field refuses the request, and the error
 * gives the field's full name.
 */
#pragma once

#include "lib/list.h"
#include "services/api/http/request.h"

#define MAX_PATH_LENGTH 4096
#define MAX_USER_LENGTH 63
#define MAX_SIGNAL_NUMBER 64

/*
 * An object or array in a request. `prefix` is "" at the top level, and a path such as "resources."
 * below it.
 */
struct input {
    struct request *request;
    json_t *object;
    char prefix[96];
};

enum presence { FIELD_OPTIONAL, FIELD_REQUIRED };

struct input input_of_body(struct request *request);
/* The values of a query are all strings. input_integer and input_boolean parse them. */
struct input input_of_query(struct request *request);

/* Returns NULL if the field is absent or null. */
json_t *input_get(const struct input *input, const char *name);
/* Refuses the request because of the field. Always returns an error. */
int input_refuse(const struct input *input, const char *name, struct error *err, const char *format,
                 ...) PRINTF(4, 5);

/* Sets `inner` to a nested object, or to an empty input if the field is absent. */
int input_object(const struct input *input, const char *name, struct input *inner,
                 struct error *err) MUST_CHECK;
/* Like input_object, for an array. Its items are named by index: input_text(inner, "0", …). */
int input_items(const struct input *input, const char *name, size_t maximum, struct input *inner,
                struct error *err) MUST_CHECK;
/* Returns the number of items in an array that input_items has read. */
int input_count(const struct input *items);

/* Reads a string without NUL bytes. It is valid as long as the request's body is. */
int input_text(const struct input *input, const char *name, enum presence presence,
               size_t max_length, const char **text, struct error *err) MUST_CHECK;
/* Reads a string that must be one of `choices`, which ends with NULL. */
int input_choice(const struct input *input, const char *name, enum presence presence,
                 const char *const *choices, const char **choice, struct error *err) MUST_CHECK;
/*
 * A client can send NAME_base64 instead of NAME, for bytes that JSON cannot carry. It may be a
 * string, or an array or object of strings. If it is present, this decodes it into NAME.
 */
int input_decode_base64_variant(const struct input *input, const char *name, struct error *err)
    MUST_CHECK;
/* Like input_text, but also accepts NAME_base64. */
int input_raw_text(const struct input *input, const char *name, enum presence presence,
                   size_t max_length, const char **text, struct error *err) MUST_CHECK;
/* Decodes the field, and appends the result to `bytes`. */
int input_base64(const struct input *input, const char *name, enum presence presence,
                 size_t max_length, struct buffer *bytes, struct error *err) MUST_CHECK;
int input_integer(const struct input *input, const char *name, enum presence presence,
                  int64_t minimum, int64_t maximum, int64_t *number, struct error *err) MUST_CHECK;
int input_boolean(const struct input *input, const char *name, bool *flag, struct error *err)
    MUST_CHECK;
int input_duration(const struct input *input, const char *name, enum presence presence,
                   int64_t *milliseconds, struct error *err) MUST_CHECK;

/* Reads an object of environment variables, and adds "NAME=value" strings that the list owns. */
int input_environment(const struct input *input, const char *name, struct list *entries,
                      struct error *err) MUST_CHECK;
/* Checks that the field is valid metadata. */
int input_metadata(const struct input *input, const char *name, struct error *err) MUST_CHECK;
/* Refuses a field whose name is not in `known`, which ends with NULL. */
int input_check_known(const struct input *input, const char *const *known, struct error *err)
    MUST_CHECK;
/* Refuses a NUL in any nested string. Use it for an object that is stored without being read. */
int input_check_storable(const struct input *input, struct error *err) MUST_CHECK;
