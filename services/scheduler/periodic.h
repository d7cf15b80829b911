/* What the scheduler does by the clock, since any event may be lost. */
#pragma once

void upkeep_start(void);
/* Room has come free: those who wait for it need not wait for the clock. */
void upkeep_retry_queued(void);
/* An operation has been left to wait for room. */
void upkeep_note_queue(void);
