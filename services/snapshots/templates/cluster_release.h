/*
 * Built-in templates where nodes share object storage. Hosts that follow one recipe make images
 * that differ, so the first to store its own makes that the cluster's, and the rest fetch it.
 */
#pragma once

#include "schemas/codec/record.h"

/*
 * What to announce in place of this host's release, until the next wait. NULL while that is being
 * settled in the background: no release is announced that another node could not fetch.
 */
const struct template_release *common_release(const struct template_release *own,
                                              const char *recipe_version);
