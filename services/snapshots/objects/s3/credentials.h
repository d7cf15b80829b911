/*
 * The credentials for S3: fixed keys, or temporary ones from STS or a container's credential
 * endpoint. A setting that is not given is read from the environment variable that AWS's own tools
 * use. These functions block.
 */
#pragma once

#include "lib/error.h"

#define AUTO_S3_CREDENTIALS AUTO(s3_credentials_done)

struct s3_credentials {
    char *access_key, *secret_key;
    char *session_token; /* may be NULL */
};

/* Chooses the source of credentials, and fails if none is configured. */
int s3_credentials_set_up(struct error *err) MUST_CHECK;
const char *s3_region(void);
/* Returns the DNS domain of AWS's servers in that region. */
const char *s3_domain(void);
/* Gets a copy of the current credentials, renewing them first if that is due. */
int s3_credentials_get(struct s3_credentials *credentials, struct error *err) MUST_CHECK;
void s3_credentials_done(struct s3_credentials *credentials);
