/* Builds of templates, as their owners see them. */
#pragma once

#include "db/build_logs.h"
#include "db/builds.h"
#include "services/api/http/request.h"

#define MAX_LOG_LINES 1000 /* that are read at a time */

int build_create(struct request *request, struct error *err);
int builds_list(struct request *request, struct error *err);
int build_get(struct request *request, struct error *err);
int build_cancel(struct request *request, struct error *err);
int build_events(struct request *request, struct error *err);

/*
 * Commits a build that waits for the rest of its recipe, unless there is one with that id. Of the
 * recipe's fields, `beginning` has `tags` and `resources`.
 */
int build_reserve(struct request *request, const char *template, const char *id, json_t *beginning,
                  struct error *err) MUST_CHECK;
/* Gives such a build the rest, and queues it. A repeat does nothing. */
int build_start(struct request *request, const char *template, const char *id, json_t *rest,
                struct error *err) MUST_CHECK;
/* Replaces `build` with the caller's build, as the API shows it. */
int build_load(struct request *request, const char *template, const char *id, json_t **build,
               struct error *err) MUST_CHECK;
/* Reads up to MAX_LOG_LINES lines that follow line number `after`. */
int build_read_log(const char *id, int64_t after, struct build_log_row **lines, struct error *err)
    MUST_CHECK;
