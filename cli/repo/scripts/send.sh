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

# Starting git is most of the time that this takes, so a branch's own file is read if it has one.
read -r _ ref < "$git_directory/HEAD"
if [ -f "$git_directory/$ref" ]; then
    read -r head < "$git_directory/$ref"
else
    head=$(git rev-parse --quiet --verify HEAD) || head=''
fi

index=$git_directory/berth-index.$$
trap 'rm -f "$index"' EXIT
index_all_files "$index"
tree=$(git write-tree)
echo "${head:--} $tree"

# pack [OBJECT...]: fails before it prints anything if one of the objects is not here.
pack() {
    local revisions="$tree" object newline='
'
    [ -z "$head" ] || revisions=$revisions$newline$head
    for object; do revisions=$revisions$newline^$object; done
    git pack-objects --quiet --revs --delta-base-offset --stdout << END
$revisions
END
}

# shellcheck disable=SC2046
pack "$@" 2> /dev/null ||
    pack $(printf '%s\n' "$@" | git cat-file --batch-check='%(objectname)' | grep -v ' ')
