/* A guest's UDP: each pair of ports and destination is mapped to a socket of the host's. */
#pragma once

/* A fiber's function, which takes the sandbox and runs until it is cancelled. */
void udp_receive_all(void *sandbox);
