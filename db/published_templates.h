/*
 * The table `published_templates`: those that every organization can use as OWNER/NAME. OWNER is
 * the name of the template's organization, or its id if that name cannot be part of a reference.
 */
#pragma once

#include "db/results.h"

/* Rows */

DB_ROW(published_template_row,
    DB_TEXT(org_id)
    DB_TEXT(name));

/* Reads */

int db_published_template_find(const char *public_name, struct published_template_row **row,
                               struct error *err) MUST_CHECK;

/* Writes */

/* Does nothing if the template is already published, or has no release. */
int db_published_template_insert(const char *org_id, const char *name, struct error *err)
    MUST_CHECK;
int db_published_template_delete(const char *org_id, const char *name, struct error *err)
    MUST_CHECK;
