/* Reads templates and their builds in the forms that E2B's API shows. */
#pragma once

#include "db/results.h"

/* Each member is NULL to match every build, or a list with commas between its items. */
struct e2b_build_filter {
    const char *statuses; /* E2B's names for states */
    const char *tags;     /* that point to the build's release */
};

/* Finds one of the organization's own templates, or else a built-in one. */
int db_template_view_e2b(const char *org_id, const char *name, json_t **view, struct error *err)
    MUST_CHECK;
/* Lists the organization's own templates that have a release or an unfinished build. */
int db_template_list_e2b(const char *org_id, struct db_page page, struct page_row **rows,
                         struct error *err) MUST_CHECK;
/* Newest first. Leaves out the builds whose release has been deleted. */
int db_template_list_e2b_builds(const char *org_id, const char *name,
                                const struct e2b_build_filter *filter, struct db_page page,
                                struct page_row **rows, struct error *err) MUST_CHECK;
/* Gives the E2B options of the newest build that produced the release, or NULL. */
int db_template_get_e2b_options(const char *org_id, const char *name, const char *digest,
                                json_t **options, struct error *err) MUST_CHECK;
/* The view is an array of the template's tags. */
int db_template_view_e2b_tags(const char *org_id, const char *name, json_t **view,
                              struct error *err) MUST_CHECK;
