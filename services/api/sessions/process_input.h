/* What a WebSocket's client sends to a process: input, signals and a terminal's size. */
#pragma once

/* A fiber, whose argument is the `struct attachment`. It ends that when the client goes. */
void process_input_serve(void *argument);
