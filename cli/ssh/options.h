/* The options with which OpenSSH's client reaches a sandbox. */
#pragma once

#include "lib/error.h"
#include "lib/list.h"

/* A sandbox's host name is its name or its id, followed by this. */
#define SSH_HOST_SUFFIX ".berth"
/* The login name that stands for the sandbox's own user, whoever that is. */
#define SSH_DEFAULT_USER "default"

/* Returns the path of ~/.ssh/berth, which the caller frees. */
char *ssh_directory(void);
/*
 * Adds lines of an ssh_config to an owning list. Unless `state` is NULL, the commands in them take
 * the API's address and key from that directory.
 */
int ssh_options(const char *state, struct list *lines, struct error *err) MUST_CHECK;
/* Fails unless the path can stand in double quotes, both for ssh and for a shell. */
int ssh_check_path(const char *path, struct error *err) MUST_CHECK;
