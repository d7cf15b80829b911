/* Installs an agent once, as a template. */
#pragma once

#include <stdbool.h>

#include "cli/agent/definition.h"

/*
 * Gives the template that has the agent, and builds it if there is none yet or `again` is set.
 * `from` replaces the agent's own base template, unless it is NULL. The caller frees `*template`.
 */
int agent_install(const struct definition *agent, const char *from, bool again, char **template,
                  struct error *err) MUST_CHECK;
