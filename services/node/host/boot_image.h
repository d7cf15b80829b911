/* The kernel and agent that newly booted VMs get. */
#pragma once

/* --boot-image, or else the one last prepared; NULL if there is none. For the caller to free. */
char *boot_image_find(void);
/* A fiber's whole life: keeps node.machine's boot image current, since `berth refresh` changes it.
 */
void boot_image_watch_loop(void *argument);
