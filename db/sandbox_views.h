/* Reads `sandboxes` in the forms that the native API, E2B's API and the MCP tools show. */
#pragma once

#include "db/results.h"
#include "schemas/lifecycle.h"

#define E2B_CLIENT_ID "berth"
/* E2B's clients decide from this version which features they may use. */
#define E2B_ENVD_VERSION "0.6.4"

/* A member that is NULL matches every sandbox. */
struct e2b_sandbox_filter {
    const char *states;        /* "running", "paused", or both with a comma between */
    const char *created_after; /* a time in RFC 3339, which is included */
    const char *template;      /* a template's name or reference, or a snapshot's id */
    json_t *metadata;          /* required: an object of strings */
    bool oldest_first;
};

DB_ROW(e2b_log_row,
    DB_TEXT(time)
    DB_TEXT(level)
    DB_TEXT(message));

DB_ROW(e2b_sandbox_row,
    DB_ENUM(state, sandbox_state)
    DB_ENUM(desired, sandbox_state)
    DB_BOOL(is_running) /* as E2B's clients see it */
    DB_BOOL(has_term)
    DB_TEXT(template)
    DB_INT(vcpu)
    DB_JSON(e2b));

DB_ROW(e2b_sandbox_view_row,
    DB_TEXT(template)
    DB_JSON(item));

DB_ROW(e2b_ingress_row,
    DB_TEXT(org_id)
    DB_TEXT(host_mask)
    DB_BOOL(is_public));

DB_ROW(sandbox_summary_row, DB_TEXT(line));

int db_sandbox_view(const char *org_id, const char *id, json_t **view, struct error *err)
    MUST_CHECK;
/*
 * Lists sandboxes, newest first. `states` is NULL, or names with commas between them. `metadata` is
 * an object of strings, all of which a sandbox must have; its own values are compared as text.
 */
int db_sandbox_list(const char *org_id, const char *states, json_t *metadata, struct db_page page,
                    struct page_row **rows, struct error *err) MUST_CHECK;
/* Gives `sandbox_id`, and `cpu_max` and `memory_max` in the formats of cgroup v2. */
int db_sandbox_view_limits(const char *id, json_t **view, struct error *err) MUST_CHECK;
/* Gives a line of text for each sandbox whose metadata has that value under that key. */
int db_sandbox_summarize(const char *org_id, const char *key, const char *value, int64_t limit,
                         struct sandbox_summary_row **rows, struct error *err) MUST_CHECK;

/* These three leave out a sandbox that is being created or deleted, or that belongs to a build. */
int db_sandbox_get_e2b(const char *org_id, const char *id, struct e2b_sandbox_row **row,
                       struct error *err) MUST_CHECK;
int db_sandbox_view_e2b(const char *org_id, const char *id, struct e2b_sandbox_view_row **row,
                        struct error *err) MUST_CHECK;
/* Fails with -EINVAL if a filter is not valid. */
int db_sandbox_list_e2b(const char *org_id, const struct e2b_sandbox_filter *filter,
                        struct db_page page, struct page_row **rows, struct error *err) MUST_CHECK;

/* Reads E2B's settings for traffic to the sandbox's ports. */
int db_sandbox_get_e2b_ingress(const char *id, struct e2b_ingress_row **row, struct error *err)
    MUST_CHECK;
/* Gives the sandbox's operations that ended at `start_ms` or later, oldest first. */
int db_sandbox_read_e2b_log(const char *org_id, const char *id, int64_t start_ms, int64_t limit,
                            struct e2b_log_row **rows, struct error *err) MUST_CHECK;
