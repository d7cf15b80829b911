/* What several commands need to allow hosts, and to tell the user what was denied. */
#pragma once

#include "lib/error.h"
#include "lib/list.h"

#define HOST_LISTS_PATH "/host-lists"

/*
 * Checks the hosts that the user gave, and adds them to an owning list, with each @NAME replaced by
 * its hosts. A malformed one exits with a usage error that starts with `prefix`.
 */
int hosts_resolve(const char *const *given, const char *prefix, struct list *hosts,
                  struct error *err) MUST_CHECK;
/*
 * Has the server edit the sandbox's policy, and waits until the change is in force. `action` is
 * from policy_edit.h.
 */
int sandbox_edit_policy(const char *id, const char *action, const struct list *hosts,
                        struct error *err) MUST_CHECK;
/*
 * After a command has failed, prints what its sandbox was denied since `started_at`, a value of
 * now_ms(), and how to allow it. `reference` is what the user called the sandbox, or NULL if that
 * ends with the command. This is only advice, so errors are ignored.
 */
void sandbox_report_denials(const char *id, const char *reference, int64_t started_at);
