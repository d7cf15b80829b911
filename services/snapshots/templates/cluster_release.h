/*
 * Chooses one release of each built-in template for all the nodes that share object storage. Hosts
 * that follow the same recipe still build different images, so the first host to upload its image
 * defines the cluster's release, and the others download that one.
 */
#pragma once

#include "schemas/codec/record.h"

/*
 * Returns the release to announce instead of this host's `own`. The result is valid until the
 * caller next waits. Returns NULL while the choice is being made in the background, so that no
 * release is announced before other nodes can download it.
 */
const struct template_release *cluster_release_get(const struct template_release *own,
                                                   const char *recipe_version);
