/* Shared by the scheduler, which fails operations for lack of room, and the API. */
#pragma once

/* The error's message starts with this if there will be room once other sandboxes have ended. */
#define NODES_ARE_FULL "every node is full"
