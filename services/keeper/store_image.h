/* The store's image: grown ahead of need, shrunk when the need has passed, and never sparse. */
#pragma once

/* A fiber's whole life. The work blocks, so a child does it, which ends with the VMMs. */
void image_resize_for_ever(void *argument);
