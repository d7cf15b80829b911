/*
 * The reader: this program, run again under another name to parse disks that a guest wrote. Such a
 * disk could take over the parser, so the reader is confined and can use only these descriptors.
 */
#pragma once

#define READER_NAME "berth-disk-reader"

enum {
    READER_CONNECTION_FD,
    READER_DISK_FD,
#ifdef __SANITIZE_ADDRESS__
    READER_STDERR_FD, /* left open, for a sanitizer's report */
#endif
    READER_OTHER_DISK_FD,
    READER_FD_COUNT
};

/* Acknowledges the ticket, and serves requests until the connection closes. */
_Noreturn void reader_main(void);
