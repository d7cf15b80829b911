/* Handles the frames that a WebSocket client sends to a process: input, signals and resizes. */
#pragma once

/*
 * The main function of a fiber. `argument` is a struct attachment, which it ends when the client
 * disconnects.
 */
void process_input_serve(void *argument);
