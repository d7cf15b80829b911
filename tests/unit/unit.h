/* cmocka, after the headers that it needs first. */
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

/* lib/error.h has the name too. */
#undef fail

#include "lib/error.h"

#define TEST(name) static void name(void **state UNUSED)
