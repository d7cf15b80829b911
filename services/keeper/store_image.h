/*
 * Resizes the file that contains the node's btrfs store. The image grows before the space is
 * needed, shrinks when it no longer is, and is never left sparse.
 */
#pragma once

/*
 * A fiber's entry point. Resizing blocks, so it is done in a child process, which this restarts if
 * it exits. Start it after vmms_set_up, so that the child dies with the keeper.
 */
void store_image_resize_loop(void *argument);
