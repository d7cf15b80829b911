# shellcheck shell=dash disable=SC2154
# Removes what only steps needed: the file `image_config`, and the contents of cache mounts.
rm -f "$image_config"
if [ -d "$mounts" ]; then
    rm -rf "$mounts"
    discard_free_blocks
fi
