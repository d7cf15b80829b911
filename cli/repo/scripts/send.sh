# shellcheck shell=dash disable=SC2154
# send.sh PATH PULLS [OBJECT...]
# Prints a line with HEAD and a tree of the working files, and then a pack of what the host needs
# for them, given that it has the objects. Prints nothing for a submodule that has been removed.
# Names on standard error what it leaves out, in the forms that notes.c and pull.c read.
[ -z "$1" ] || [ -e "$berth/repo/$1.git" ] || exit 0
cd -P "$berth/repo/$1" 2> /dev/null || die "the repository in the sandbox has been moved or removed"
find_git_directory
# The host reads LFS files through this link.
# shellcheck disable=SC3013
[ "$berth/sent/$1.gitdir" -ef "$git_directory" ] || ln -sfn "$git_directory" "$berth/sent/$1.gitdir"
sent=$berth/sent/$1 earlier_pulls=$2
shift 2

# Starting git is most of the time that this takes, so a branch's own file is read if it has one.
read -r _ ref < "$git_directory/HEAD"
if [ -f "$git_directory/$ref" ]; then
    read -r head < "$git_directory/$ref"
else
    head=$(git rev-parse --quiet --verify HEAD) || head=''
fi

# Answers without starting git. Only a packed-refs that git has written starts with a comment, and
# the branches in the one from the first push are the host's.
may_have_other_branches() {
    local file first_line=''
    [ ! -d "$git_directory/reftable" ] || return 0
    for file in "$git_directory"/refs/heads/*; do
        [ ! -e "$file" ] || [ "$file" = "$git_directory/$ref" ] || return 0
    done
    [ ! -f "$git_directory/packed-refs" ] || read -r first_line < "$git_directory/packed-refs"
    [ "${first_line#\#}" != "$first_line" ]
}

name_other_branches() {
    sed 's/^/^/' "$sent.heads" |
        git log --ignore-missing --stdin --branches --format="branch '%S'" --not --remotes ${head:+"$head"} -- |
        sort -u
}

# With all files in the index, what still differs from it is a submodule with changes.
name_edited_submodules() {
    git diff-files -z --name-only --ignore-submodules=none | tr '\0' '\n' | while IFS='' read -r path; do
        [ ! -e "$path/.git" ] || printf 'submodule %s\n' "$path"
    done
}

name_left_out() {
    [ ! -s "$git_directory/logs/refs/stash" ] || echo "stash 'refs/stash'"
    if may_have_other_branches; then name_other_branches; fi
    [ ! -f .gitmodules ] || name_edited_submodules
    [ -z "$skipped" ] || printf '%s\n' "$skipped"
}

# The next push looks for these among the user's commits.
record_pull() {
    local sent_head sent_tree
    read -r sent_head _ sent_tree _ < "$sent.state"
    record_copy_pulls "$earlier_pulls"
    {
        [ -z "$head" ] || [ "$head" = "$sent_head" ] || echo "$head $sent_tree commit"
        echo "$tree $sent_tree tree"
    } >> "$sent.pulled"
    keep_trees "$tree"
}

index=$git_directory/berth-index.$$
# The host need not wait for this.
trap 'rm -f "$index" > /dev/null 2>&1 &' EXIT
index_all_files "$index"
# The host checks that no object is missing.
tree=$(git write-tree --missing-ok)
name_left_out >&2
# A full disk must not keep the user from pulling.
record_pull || true
echo "${head:--} $tree"

# pack [OBJECT...]: fails before it prints anything if one of the objects is not here.
pack() {
    local revisions="$tree" object
    [ -z "$head" ] || revisions=$revisions$newline$head
    for object; do revisions=$revisions$newline^$object; done
    git pack-objects --quiet --revs --delta-base-offset --stdout << END
$revisions
END
}

# shellcheck disable=SC2046
pack "$@" 2> /dev/null ||
    pack $(printf '%s\n' "$@" | git cat-file --batch-check='%(objectname)' | grep -v ' ')
