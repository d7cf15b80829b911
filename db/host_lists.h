/* The table `host_lists`: each organization's named lists of hosts. */
#pragma once

#include "db/results.h"

/* Reads */

int db_host_list_view(const char *org_id, const char *name, json_t **view, struct error *err)
    MUST_CHECK;
/* Lists an organization's lists by name. */
int db_host_list_list(const char *org_id, struct db_page page, struct page_row **rows,
                      struct error *err) MUST_CHECK;
int db_host_list_count(const char *org_id, const char *except_name, int64_t *count,
                       struct error *err) MUST_CHECK;

/* Writes */

/* Creates a list, or replaces its hosts. */
int db_host_list_put(const char *org_id, const char *name, const json_t *hosts, json_t **view,
                     struct error *err) MUST_CHECK;
int db_host_list_delete(const char *org_id, const char *name, bool *found, struct error *err)
    MUST_CHECK;
