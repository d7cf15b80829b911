/* A guest's TCP connections, from their arrival to the way that each is carried or refused. */
#pragma once

/* A fiber's function, which takes the sandbox and runs until it is cancelled. */
void tcp_receive_all(void *argument);
