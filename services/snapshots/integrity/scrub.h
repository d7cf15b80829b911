/* Reading every stored chunk now and then, while this node is the elected collector. */
#pragma once

/* A fiber's whole life. */
void scrub_for_ever(void *argument);
