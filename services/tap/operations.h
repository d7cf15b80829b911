/* Gathers each operation's events, and at its end times it and exports its trace. */
#pragma once

#include "schemas/events.h"

void operations_note(const struct bus_event *event, json_t *view);
_Noreturn void operations_conclude_for_ever(void);
