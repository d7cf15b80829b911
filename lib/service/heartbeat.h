/* Tells a supervisor that the program's loop still runs, by systemd's watchdog protocol. */
#pragma once

/* The supervisor's datagram socket, and after how many microseconds of silence it gives up. */
#define HEARTBEAT_SOCKET_VARIABLE "NOTIFY_SOCKET"
#define HEARTBEAT_TIMEOUT_VARIABLE "WATCHDOG_USEC"
#define HEARTBEATS_PER_TIMEOUT 10

/* A fiber's whole life; returns at once unless both variables are set. */
void heartbeat_run(void *argument);
