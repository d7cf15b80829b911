/*
 * The reader: this program started again under another name, to parse disks that a guest wrote.
 * It is taken to be as hostile as they are, and can use nothing but these descriptors.
 */
#pragma once

#define READER_NAME "berth-disk-reader"

enum {
    READER_CONNECTION_FD,
    READER_DISK_FD,
#ifdef __SANITIZE_ADDRESS__
    READER_STDERR_FD, /* left as it is, for a sanitizer's report */
#endif
    READER_OTHER_DISK_FD,
    READER_FD_COUNT
};

/* Answers the ticket, and serves requests until the connection ends. */
_Noreturn void reader_main(void);
