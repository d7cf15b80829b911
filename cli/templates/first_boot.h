/*
 * Boots a built-in template once after it has been made. That creates its base snapshot, which the
 * first sandbox would otherwise wait for. A marker in the cache keeps the need until a stack runs.
 */
#pragma once

#include "lib/error.h"
#include "lib/id.h"

/* Returns the digest of the template's release in the cache, which is empty if there is none. */
struct id first_boot_cached_digest(const char *name);
/* Writes the marker. `old_digest` is the one that the cache had before the template was made. */
int first_boot_request(const char *name, const char *old_digest, struct error *err) MUST_CHECK;
/* Boots the template on the running stack, and removes its marker even if that fails. */
int first_boot_run(const char *name, struct error *err) MUST_CHECK;
/* Boots each template that has a marker. A failure is only printed. */
void first_boot_run_requested(void);
