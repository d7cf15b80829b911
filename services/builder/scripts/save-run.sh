# shellcheck shell=dash disable=SC2154
# Saves what the steps have made of /run, without what only a running program has any use for.
show_saved_run

belongs_to_running_system() {
    case $1 in berth-* | systemd | user) return 0 ;; esac
    grep -qxF -- "$1" "$tools/run-before" && ! exists "$saved_run/$1"
}

for entry in "$saved_run"/* "$saved_run"/.[!.]*; do
    exists "/run/${entry##*/}" || rm -rf "$entry"
done
for entry in /run/* /run/.[!.]*; do
    name=${entry##*/}
    if exists "$entry" && ! belongs_to_running_system "$name"; then
        rm -rf "${saved_run:?}/$name"
        cp -a "$entry" "$saved_run" || echo "Not all of $entry is kept in the template." >&2
    fi
done
copy_attributes /run "$saved_run"
find "$saved_run" \( -type s -o -type f -name '*.pid' \) -exec rm {} +
