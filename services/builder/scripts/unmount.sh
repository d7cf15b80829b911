# shellcheck shell=dash disable=SC2154
# Undoes a step's mounts, the last first, because a mount point may have been created inside an
# earlier mount. A directory that was made for one stays if the step put something in it.
touch "$mount_log"
tac "$mount_log" | while IFS= read -r line; do
    path=${line#* }
    case $line in
    mounted*) umount -l "$path" ;;
    created*) if [ -d "$path" ]; then rmdir "$path" 2> /dev/null || true; else rm -f "$path"; fi ;;
    esac
done
rm -rf "$mount_log" "$mounts"/input-*
rmdir "$mounts" 2> /dev/null || true
