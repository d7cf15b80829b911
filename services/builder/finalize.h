/* Turns the disk that a build's steps have left into one that boots as the recipe says. */
#pragma once

#include "services/builder/job.h"

/* Notes the state of the base template. Call it in each new sandbox, before any step. */
int finalize_note_base(struct job *job, struct error *err) MUST_CHECK;
/* Copies what steps have put in /run, which is in memory, to the disk. */
int finalize_save_run(struct job *job, struct error *err) MUST_CHECK;
/* Saves /run, chooses the init, installs the start and ready commands, and sets `used_bytes`. */
int finalize_template(struct job *job, struct error *err) MUST_CHECK;
