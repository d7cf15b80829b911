/* Reads the names by which certificate stores find a certificate. */
#pragma once

#include "lib/buffer.h"
#include "lib/error.h"

#define AUTO_CERTIFICATE_ID AUTO(certificate_id_done)

struct certificate_id {
    struct buffer subject, serial; /* in DER */
    char subject_hash[9];          /* as `openssl x509 -hash` prints it */
};

int certificate_identify(const char *pem, struct certificate_id *id, struct error *err) MUST_CHECK;
void certificate_id_done(struct certificate_id *id);
