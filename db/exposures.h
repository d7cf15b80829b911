/*
 * The table `exposures`: the ports of each sandbox that are open, or have been. A row gets a new id
 * when its port is opened, is closed or changes visibility, because its key derives from the id.
 */
#pragma once

#include "db/results.h"

/* Rows */

struct exposure_change {
    const char *new_id; /* used unless the port stays open with the same visibility */
    const char *sandbox_id;
    int64_t port;
    bool open;
    const char *visibility; /* "private" or "public"; NULL to keep it */
};

DB_ROW(exposure_row,
    DB_TEXT(id)
    DB_TEXT(former_id) /* from db_exposure_upsert, if the port had a row; otherwise NULL */
    DB_INT(port)
    DB_BOOL(is_open)
    DB_BOOL(is_public)
    DB_JSON(item));

DB_ROW(open_port_row,
    DB_TEXT(id)
    DB_TEXT(org_id)
    DB_BOOL(is_public));

/* Reads */

int db_exposure_list(const char *sandbox_id, struct exposure_row **rows, struct error *err)
    MUST_CHECK;
/* Finds nothing if the sandbox has been deleted. */
int db_exposure_find_open(const char *sandbox_id, int64_t port, struct open_port_row **row,
                          struct error *err) MUST_CHECK;
int db_exposure_exists(const char *id, bool *exists, struct error *err) MUST_CHECK;
/* `except_port` is a decimal number, or NULL. */
int db_exposure_count_open(const char *sandbox_id, const char *except_port, int64_t *count,
                           struct error *err) MUST_CHECK;

/* Writes */

/* Always gives a row. */
int db_exposure_upsert(const struct exposure_change *change, struct exposure_row **row,
                       struct error *err) MUST_CHECK;
/* Deletes the rows of closed ports, except for one port and the newest `keep` others. */
int db_exposure_prune_closed(const char *sandbox_id, int64_t except_port, int64_t keep,
                             struct error *err) MUST_CHECK;
