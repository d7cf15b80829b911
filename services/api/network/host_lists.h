/* An organization's named lists of hosts, and the fields of requests that may refer to them. */
#pragma once

#include "services/api/http/input.h"

/*
 * Calls host_patterns_expand with the caller's lists. A bad host or an unknown list refuses the
 * request because of `field`.
 */
int hosts_expand(struct request *request, const char *field, const char *const *given,
                 struct list *hosts, struct error *err) MUST_CHECK;
/* The same for a field that must be an array with at least one host or list. */
int input_hosts(const struct input *input, const char *name, struct list *hosts, struct error *err)
    MUST_CHECK;

/* The routes under /host-lists. */
int host_lists_list(struct request *request, struct error *err);
int host_list_get(struct request *request, struct error *err);
int host_list_put(struct request *request, struct error *err);
int host_list_delete(struct request *request, struct error *err);
