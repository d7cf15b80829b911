/* Constants that the host and the guest share. Their messages are in records/guest.def. */
#pragma once

/* Increment this when adding a request. Older agents live on in snapshots, and answer ENOSYS. */
#define GUEST_PROTOCOL 5
/* The first version that knows `trust.browsers_only`. */
#define PROTOCOL_WITH_BROWSER_TRUST 5

/* Every guest has the same addresses, from a range that is never routed (RFC 7335). */
#define HOST_ADDRESS "192.0.0.1"
#define GUEST_ADDRESS "192.0.0.2"
#define GUEST_PREFIX_LENGTH 30
#define HOST_MAC "06:00:c0:00:00:01"
#define GUEST_MAC "06:00:c0:00:00:02"
#define TAP_NAME "tap0"
#define AGENT_PORT 1023

/* A kernel argument that makes the guest boot without a disk, to test that guests can run. */
#define PROBE_ARGUMENT "berth_probe"

/*
 * Berth's files that are in memory. They are not in /run, because scripts empty that or change its
 * owner. The files in guest/recipes/modules have these paths too.
 */
#define AGENT_DIRECTORY "/dev/.berth"
/* Where the second disk is mounted. guest/recipes/boot says what it holds. */
#define MODULES_DIRECTORY AGENT_DIRECTORY "/modules"
/* Exists if the guest's boot continues after the agent has started. It exits when the boot ends. */
#define BOOT_WAIT_SCRIPT AGENT_DIRECTORY "/wait-for-boot"
/* If this file exists, the guest boots with systemd. */
#define SYSTEMD_MARKER "/etc/berth/systemd"
#define SYSTEMD_PROGRAM "/lib/systemd/systemd"

#define MACHINE_ID_FILE "/etc/machine-id"
#define MACHINE_ID_LENGTH 32

/* Holds a `defaults` record, if the template has one. */
#define DEFAULTS_FILE "/etc/berth/defaults"
#define DEFAULTS_VERSION 1
#define DEFAULT_PATH "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"

/* Holds a `struct nss_root`, which the agent writes for the module in guest/pkcs11. */
#define NSS_ROOT_FILE AGENT_DIRECTORY "/nss-root"

struct nss_root {
    struct nss_field {
        unsigned long length;
        unsigned char data[1024];
    } certificate, subject, serial, sha1;
};

enum output_stream { OUTPUT_STDOUT = 1, OUTPUT_STDERR = 2 };
