/* The table `builds`: the builds of templates. */
#pragma once

#include "db/results.h"

#define BUILD_PREFIX "bld_"

/*
 * For the statement that appends to a build's log; the arguments are SQL. Counts the new lines and
 * bytes of the builds that meet a condition, and returns the totals.
 */
#define UPDATE_BUILD_LOG_SIZE(lines, bytes, condition) \
    "UPDATE builds SET log_lines = log_lines + " lines ", log_bytes = log_bytes + " bytes \
    " WHERE " condition " RETURNING id, log_lines, log_bytes"

struct new_build {
    const char *id, *org_id, *template;
    const json_t *recipe;
    bool is_incomplete;     /* it is not queued until db_build_complete_recipe */
    int64_t max_unfinished; /* how many unfinished builds the organization may have */
};

DB_ROW(build_owner_row,
    DB_TEXT(org_id)
    DB_BOOL(owns_sandbox));

DB_ROW(build_job_row,
    DB_JSON(recipe)
    DB_INT(attempts)
    DB_TEXT(base_template)); /* NULL if the build starts from an image or an archive */

/* Inserts a build unless its id exists, or the organization has no room for it. */
int db_build_insert(const struct new_build *build, bool *has_room, struct error *err) MUST_CHECK;
/* Adds fields to the recipe of an incomplete build, and queues it. Does nothing to any other. */
int db_build_complete_recipe(const char *id, const json_t *fields, struct error *err) MUST_CHECK;
/* These two cancel only builds that have not ended. */
int db_build_cancel(const char *id, struct error *err) MUST_CHECK;
int db_build_cancel_for_deleted_template(const char *org_id, const char *template,
                                         struct error *err) MUST_CHECK;

int db_build_view(const char *org_id, const char *template, const char *id, json_t **view,
                  struct error *err) MUST_CHECK;
/* Lists builds, newest first. `template` is NULL for those of every template. */
int db_build_list(const char *org_id, const char *template, struct db_page page,
                  struct page_row **rows, struct error *err) MUST_CHECK;
/* These two find nothing once the attempt is over. `sandbox_id` may be NULL. */
int db_build_get_owner(const char *attempt_id, const char *sandbox_id, struct build_owner_row **row,
                       struct error *err) MUST_CHECK;
int db_build_get_job(const char *attempt_id, struct build_job_row **row, struct error *err)
    MUST_CHECK;
