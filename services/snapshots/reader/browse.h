/* Serves the requests that read the files of one snapshot. */
#pragma once

#include "schemas/codec/frame.h"
#include "services/snapshots/reader/path.h"

/* These handle file_stat, file_list, file_read and file_export. On failure the caller replies. */
int serve_stat(struct session *session, struct error *err);
int serve_list(struct session *session, struct error *err);
int serve_read(struct session *session, struct error *err);
int serve_export(struct session *session, struct error *err);
