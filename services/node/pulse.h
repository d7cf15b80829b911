/* Noticing a VMM that hangs. */
#pragma once

/* A fiber: has the keeper kill the VM's VMM once that stops answering on its control socket. */
void pulse_follow(void *vm);
