/*
 * Encrypts the password of a policy's proxy, so that the policy can be stored, published and read
 * back. It can be decrypted only for the same organization and the same proxy.
 */
#pragma once

#include "common/network/proxy.h"

/* Returns the proxy's password encrypted, as a new string. */
char *proxy_password_seal(const struct proxy *proxy, const char *org_id);
/* Sets the proxy's password. */
int proxy_password_open(struct proxy *proxy, const char *org_id, const char *sealed,
                        struct error *err) MUST_CHECK;
