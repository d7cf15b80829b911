/* Deleting from object storage what nothing needs, while this node is the elected collector. */
#pragma once

/* A fiber's whole life. */
void collect_for_ever(void *argument);
