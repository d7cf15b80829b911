# shellcheck shell=dash disable=SC2154
# Packs what `paths` matches on this stage's disk into the input `archive`. Also takes `excluded` and
# `parents`. Leaves out what belongs to the running system, and to Berth.
ignored=$(printf '%s\n' dev proc sys run/systemd run/user lost+found \
    '.berth-*' 'run/berth-*' etc/berth etc/profile.d/00-berth-path.sh)
ignored=$ignored "$archiver" pack / > "$archive"
