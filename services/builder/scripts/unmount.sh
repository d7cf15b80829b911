# shellcheck shell=dash disable=SC2154
# Undoes a step's mounts. A directory that was made for one stays if the step put something in it.
touch "$tools/mounted" "$tools/mount-points"
tac "$tools/mounted" | while IFS= read -r path; do umount -l "$path"; done
tac "$tools/mount-points" | while IFS= read -r path; do
    if [ -d "$path" ]; then rmdir "$path" 2> /dev/null || true; else rm -f "$path"; fi
done
rm -rf "$tools/mounted" "$tools/mount-points" "$mounts"/bind-*
rmdir "$mounts" 2> /dev/null || true
