/*
 * Serves a guest's UDP traffic. Each combination of source port, destination address and
 * destination port is mapped to one socket on the host, as a NAT would do.
 */
#pragma once

/* The main function of a fiber. `argument` is a struct sandbox. Runs until it is canceled. */
void udp_receive_loop(void *argument);
