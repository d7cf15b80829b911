/* The configuration of the image that a stage descends from. It stays on disk until the release. */
#pragma once

#include "services/builder/job.h"

#define IMAGE_CONFIG_FILE "/etc/berth/image.json"

/* Gives a new array of a field's strings, such as Entrypoint. It is empty if there is no image. */
int image_read_words(struct job *job, const char *field, json_t **words, struct error *err)
    MUST_CHECK;
/* Gives a new array of a command's words. In a Dockerfile, a string is for the image's shell. */
int image_command_words(struct job *job, const json_t *command, json_t **words, struct error *err)
    MUST_CHECK;
/*
 * Fails unless the image's ONBUILD triggers are those that a recipe's `from` says it has made into
 * steps. Only the client can do that, as a trigger may copy its files, so this sets
 * `job->triggers`.
 */
int image_check_triggers(struct job *job, const json_t *from, struct error *err) MUST_CHECK;
