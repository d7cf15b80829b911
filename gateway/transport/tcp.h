/*
 * Serves a guest's TCP connections. Each is checked against the policy, and then relayed, proxied
 * as HTTP, intercepted as TLS, or refused.
 */
#pragma once

/* The main function of a fiber. `argument` is a struct sandbox. Runs until it is canceled. */
void tcp_accept_loop(void *argument);
