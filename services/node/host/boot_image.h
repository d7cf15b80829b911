/* Finds the boot image, which contains the kernel and the agent for newly booted VMs. */
#pragma once

/*
 * Returns the name given by --boot-image, or else that of the image last prepared, or else NULL.
 * The caller frees it.
 */
char *boot_image_find(void);
/* A fiber's entry point. Updates node.machine when `berth refresh` changes the boot image. */
void boot_image_watch_loop(void *argument);
