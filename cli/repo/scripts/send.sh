# shellcheck shell=dash disable=SC2154
# send.sh PATH [OBJECT...]
# Prints a line with HEAD and a tree of the working files, and then a pack of what the host needs
# for them, given that it has the objects. Prints nothing for a submodule that has been removed.
[ -z "$1" ] || [ -e "$berth/repo/$1.git" ] || exit 0
cd -P "$berth/repo/$1" 2> /dev/null || die "the repository in the sandbox has been moved or removed"
find_git_directory
# The host reads LFS files through this link.
# shellcheck disable=SC3013
[ "$berth/sent/$1.gitdir" -ef "$git_directory" ] || ln -sfn "$git_directory" "$berth/sent/$1.gitdir"
shift

index=$git_directory/berth-index.$$
trap 'rm -f "$index"' EXIT
index_all_files "$index"
tree=$(git write-tree)

# An object that is not here comes back with the word "missing".
printf '%s\n' HEAD "$@" | git cat-file --batch-check='%(objectname)' | {
    read -r head missing
    [ -z "$missing" ] || head=-
    echo "$head $tree"
    revisions=$tree
    [ "$head" = - ] || revisions="$revisions $head"
    while read -r object missing; do
        [ -n "$missing" ] || revisions="$revisions ^$object"
    done
    # shellcheck disable=SC2086
    printf '%s\n' $revisions | git pack-objects --quiet --revs --delta-base-offset --stdout
}
