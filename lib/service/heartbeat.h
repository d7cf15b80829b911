/* Notifies a supervisor that the event loop is still running, using systemd's watchdog protocol. */
#pragma once

/* These variables give the supervisor's datagram socket, and its timeout in microseconds. */
#define HEARTBEAT_SOCKET_VARIABLE "NOTIFY_SOCKET"
#define HEARTBEAT_TIMEOUT_VARIABLE "WATCHDOG_USEC"
#define HEARTBEATS_PER_TIMEOUT 10

/* Run this as a fiber. It sends heartbeats forever, or returns unless both variables are set. */
void heartbeat_loop(void *argument);
