/* The store's image: grown ahead of need, shrunk when the need has passed, and never sparse. */
#pragma once

/* A fiber's whole life. The work blocks, so a child does it, which ends with the VMMs. */
void store_image_resize_loop(void *argument);
