/*
 * Generates the secret keys of a stack or a cluster, and turns them into settings. Each key is
 * generated once, and kept in a `directory` that only its owner can enter.
 */
#pragma once

#include <sys/types.h>

#include "lib/buffer.h"
#include "lib/error.h"
#include "lib/service/settings.h"

#define OPERATOR_KEY_FILE "operator-key"
/* The settings from which `berth cluster invite` derives those of a node. */
#define INVITE_SETTINGS_FILE "invite.env"
/* The certificate of NATS includes this address too, for the watchdog's probe. */
#define LOOPBACK "127.0.0.1"

/*
 * Reads the secret in the file `name`, generating it if it is missing. The string is never freed.
 */
int keys_load_secret(const char *directory, const char *name, const char **secret,
                     struct error *err) MUST_CHECK;
/* Loads or generates every key of the control plane, and sets the setting for each. */
int keys_load(const char *directory, struct error *err) MUST_CHECK;
/*
 * After keys_load, these set the credential settings for one service of the control plane, or for
 * the node that --node-id names.
 */
void keys_set_control_plane_credentials(enum program service);
void keys_set_node_credentials(void);

/*
 * Appends the configuration of a NATS server with TLS, and sets the settings that clients need to
 * reach it at --advertise. Its certificate is written to `destination`, which the server knows as
 * `server_directory`.
 */
int keys_configure_public_nats(const char *directory, const char *destination,
                               const char *server_directory, struct buffer *configuration,
                               struct error *err) MUST_CHECK;

/* Checks the settings that all nodes of a cluster must share, and fills in their defaults. */
int keys_check_shared_settings(struct error *err) MUST_CHECK;
/* Writes INVITE_SETTINGS_FILE from the current settings. */
int keys_write_invite_settings(const char *directory, struct error *err) MUST_CHECK;
