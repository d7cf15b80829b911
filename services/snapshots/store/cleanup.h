/* Keeping this node's store in order: finishing uploads, removing the unneeded, making room. */
#pragma once

/* A fiber's whole life. */
void tidy_for_ever(void *argument);
