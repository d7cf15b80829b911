# shellcheck shell=dash disable=SC2154
# Creates the working directory `path` for `user` again, if a step has removed it.
if [ ! -d "$path" ]; then
    find_account "$user"
    make_directory "$path"
fi
