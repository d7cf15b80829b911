/*
 * A cluster's secrets. Each is made once, in a directory that only its owner can enter, and these
 * turn them into settings and into the files of the cluster's servers.
 */
#pragma once

#include <sys/types.h>

#include "lib/buffer.h"
#include "lib/error.h"
#include "lib/service/settings.h"

#define OPERATOR_KEY_FILE "operator-key"
/* The settings from which `berth cluster invite` makes a node's. */
/* The bus's certificate names this too, for probes. */
#define LOOPBACK "127.0.0.1"
#define INVITE_SETTINGS_FILE "invite.env"

/* The secret is never freed. */
int keys_load_secret(const char *directory, const char *name, const char **secret,
                     struct error *err) MUST_CHECK;
/* Sets every key of the control plane. */
int keys_load(const char *directory, struct error *err) MUST_CHECK;
/* From those, the credentials of the control plane, or else of the node that the settings name. */
void keys_set_control_plane_credentials(enum program service);
void keys_set_node_credentials(void);

/*
 * Writes server.crt and server.key into `destination`, for `hosts`: names or addresses between
 * commas. Returns the file of the authority that signed it, for the caller to free.
 */
int certificate_issue(const char *directory, const char *hosts, const char *destination,
                      char **authority, struct error *err) MUST_CHECK;
/*
 * Appends a NATS server's configuration with TLS, and sets the settings that reach it at
 * --advertise. Its files are written to `destination`, and read from `seen_at`.
 */
int keys_configure_public_nats(const char *directory, const char *destination,
                               const char *server_directory, struct buffer *configuration,
                               struct error *err) MUST_CHECK;

/* Settles what all nodes of a cluster must agree on, and refuses what cannot work in one. */
int keys_check_shared_settings(struct error *err) MUST_CHECK;
int keys_write_invite_settings(const char *directory, struct error *err) MUST_CHECK;
