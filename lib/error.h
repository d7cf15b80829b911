/*
 * Error handling. A function that fails returns a negative errno, and describes the failure in the
 * caller's `struct error`. Callers may prefix their own context. The code that finally handles the
 * failure logs it, once. Each fail macro evaluates to the negative errno.
 */
#pragma once

#include "lib/cleanup.h"

struct error {
    int code; /* a positive errno */
    char message[1024];
};

/* Sets the code and the whole message. */
#define fail(err, code, ...) (error_set(err, code, __VA_ARGS__), failed(err))
/* Takes the code from errno, and appends its description to the message. */
#define fail_errno(err, ...) (error_set_errno(err, errno, __VA_ARGS__), failed(err))
/* Like fail_errno, for a negative errno that a function returned. */
#define fail_result(err, result, ...) (error_set_errno(err, -(result), __VA_ARGS__), failed(err))
/* Prefixes the message of an error that is already set. */
#define fail_context(err, ...) (error_prefix(err, __VA_ARGS__), failed(err))

/* Returns from the calling function if the call failed. */
#define TRY(call) \
    do { \
        int result_ = (call); \
        if (result_ < 0) \
            return result_; \
    } while (0)

void error_set(struct error *err, int code, const char *format, ...) PRINTF(3, 4);
void error_set_errno(struct error *err, int code, const char *format, ...) PRINTF(3, 4);
void error_prefix(struct error *err, const char *format, ...) PRINTF(2, 3);

/* Returns the negative errno of an error that is already set. */
static inline int failed(const struct error *err)
{
    int result = -err->code;

    return result < 0 ? result : -EIO;
}
