/* Reads the values of --build-secret, which a Dockerfile's secret mounts use. */
#pragma once

#include "lib/error.h"
#include "lib/json.h"
#include "lib/list.h"

/* Each option is id=ID, with src=FILE or env=NAME. Sets each id in `secrets` to base64 text. */
int build_secrets_read(const struct list *options, json_t *secrets, struct error *err) MUST_CHECK;
