/*
 * Publishes node.reported, the heartbeat that carries the node's capacity, sandboxes and warm VMs.
 */
#pragma once

/* Publishes a report once a second, or sooner after report_timer_advance. */
_Noreturn void node_report_loop(void);
