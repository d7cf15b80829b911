/* The routes that start, list, follow and cancel builds of templates. berth-builder runs them. */
#pragma once

#include "db/build_logs.h"
#include "db/builds.h"
#include "services/api/http/request.h"

/* How many lines of a log are read at a time. */
#define MAX_LOG_LINES 1000

int build_create(struct request *request, struct error *err);
int builds_list(struct request *request, struct error *err);
int build_get(struct request *request, struct error *err);
int build_cancel(struct request *request, struct error *err);
/* Streams the build's log, and then its outcome. */
int build_events(struct request *request, struct error *err);

/*
 * E2B's clients create a build in two steps. The first commits a build whose recipe has only `tags`
 * and `resources`, unless that id exists. The second adds the rest of the recipe and queues the
 * build; repeating it does nothing.
 */
int build_reserve(struct request *request, const char *template, const char *id,
                  json_t *partial_recipe, struct error *err) MUST_CHECK;
int build_start(struct request *request, const char *template, const char *id, json_t *rest,
                struct error *err) MUST_CHECK;

/* Replaces `*build` with the view of one of the caller's builds. */
int build_load(struct request *request, const char *template, const char *id, json_t **build,
               struct error *err) MUST_CHECK;
/* Reads up to MAX_LOG_LINES lines that follow line number `after`. */
int build_read_log(const char *id, int64_t after, struct build_log_row **lines, struct error *err)
    MUST_CHECK;
