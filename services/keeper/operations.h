/*
 * The keeper's fixed list of operations, and the sockets that serve them. The requests are declared
 * in schemas/records/keeper.def.
 */
#pragma once

/* Starts serving the node service's socket and the gateway's. A failure to listen is fatal. */
void operations_serve(void);
