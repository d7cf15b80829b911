# shellcheck shell=dash disable=SC2154,SC2164
# Creates the directory `path` for `user` if it is missing, and saves its absolute path for the
# builder.
find_owner "$user"
path=$(clean_path "$(absolute "$path")")
make_directory "$path"
cd "$path"
printf %s "$PWD" > "$tools/workdir"
