# shellcheck shell=dash disable=SC2154
# receive.sh UPLOAD NAME FORCE [PATH BRANCH HEAD INDEX TREE]...
# Applies an uploaded archive to a repository and its submodules: to all of them, or to none.
# Prints the repository's directory.
upload=$berth/$1 force=$3 top=$berth/repo
[ -L "$top" ] || top=$home/$2
shift 3

# An LFS object that the host did not have stays a pointer.
export GIT_LFS_SKIP_DOWNLOAD_ERRORS=1

# for_each FUNCTION ARGUMENT...: calls the function with the variables of each repository.
for_each() {
    local function="$1" number=0
    shift
    while [ $# -gt 0 ]; do
        path=$1 branch=$2 head=$3 index=$4 tree=$5
        incoming=$upload/$number sent=$berth/sent/$path sent_tree=''
        [ ! -s "$sent.state" ] || read -r sent_head sent_index sent_tree sent_branch < "$sent.state"
        unset GIT_INDEX_FILE
        "$function"
        number=$((number + 1))
        shift 5
    done
}

head_moves() { [ "$force" = yes ] || [ "$head $branch" != "$sent_head $sent_branch" ]; }

create() {
    mkdir -p "$top/$path" "$sent"
    cd "$top/$path"
    [ -z "$(ls -A)" ] || die "$PWD already exists in the sandbox, and is not empty"
    : > "$incoming/created"
    mv "$incoming/git" .git
    git read-tree --reset -u "$tree"
    [ "$index" = "$tree" ] || git read-tree --reset "$index"
}

# Fails if moving HEAD and the branch would abandon a commit that was made here.
check_commits() {
    local own
    own=$({
        echo HEAD
        [ "$branch" = - ] || echo "$branch"
        echo "^$head"
        sed 's/^/^/' "$sent.heads"
    } | git rev-list --ignore-missing --max-count=1 --stdin)
    [ -z "$own" ] || die "the sandbox has commits of its own in $PWD" "$advice"
}

# Sets base to the newest state that both sides have had. Only what differs from it is changed.
find_base() {
    local own
    base=$sent_tree
    head_moves || return 0
    own=$(git write-tree)
    if grep -qx "$own" "$incoming/trees"; then
        base=$own
    elif own=$(git rev-parse --quiet --verify HEAD) && ! git merge-base --is-ancestor "$own" "$sent_head" 2> /dev/null &&
        ! grep -qx "$own" "$sent.heads"; then
        base=$own
    fi
}

refuse_conflict() {
    rm "$incoming/base"
    die "the sandbox has its own changes to:" "$(
        {
            git diff-index --cached --name-only "$base"
            git diff-index --cached --name-only "$tree"
            git diff-tree -r --name-only "$base" "$tree"
        } | sort | uniq -c | sed -n 's/^ *3 /  /p' | head -n 8
    )" "$advice"
}

# With the same HEAD, only the paths that the host has changed need to be looked at.
index_changed_paths() {
    ! head_moves && [ -f "$incoming/paths" ] && export GIT_INDEX_FILE="$incoming/before" &&
        git update-index --force-write-index --add --remove -z --stdin < "$incoming/paths" 2> /dev/null
}

update() {
    cd "$top/$path"
    find_git_directory
    cp -Rlu "$incoming/git/." "$git_directory"
    [ ! -f "$incoming/shallow" ] || cat "$incoming/shallow" >> "$git_directory/shallow"
    if [ "$force" = no ] && head_moves; then check_commits; fi
    index_changed_paths || index_all_files "$incoming/before"
    if [ "$force" = yes ]; then base=$(git write-tree); else find_base; fi
    echo "$base" > "$incoming/base"
    if ! messages=$(git read-tree -m -u --index-output="$incoming/after" "$base" "$tree" 2>&1); then
        case $messages in
        *'would be overwritten'* | *'would be removed'* | *'not uptodate'* | *'would lose'*) refuse_conflict ;;
        *) die "$messages" ;;
        esac
    fi
}

change_files() { if [ -z "$sent_tree" ]; then create; else update; fi; }

restore_files() {
    cd "$top/$path" 2> /dev/null || return 0
    if [ -f "$incoming/created" ]; then
        find . -mindepth 1 -delete
        [ -n "$path" ] || rmdir "$top"
    elif [ -n "$sent_tree" ] && [ -d "$incoming" ]; then
        find_git_directory
        if [ -s "$incoming/base" ]; then
            read -r base < "$incoming/base"
            git diff-tree -r -z --name-only "$base" "$tree" | xargs -0 rm -f -- 2> /dev/null
            GIT_INDEX_FILE=$incoming/before git checkout-index --all --quiet
        fi
        # A file with two links is one that update added to the repository.
        (cd "$incoming/git" && find . -type f -links 2) | (cd "$git_directory" && xargs rm -f)
    fi
}

move_head() {
    if [ "$branch" = - ]; then
        git update-ref -m 'berth push' --no-deref HEAD "$head"
    else
        [ "$head" = - ] || git update-ref -m 'berth push' "$branch" "$head"
        git symbolic-ref HEAD "$branch"
    fi
}

record() {
    cd "$top/$path"
    if [ -z "$sent_tree" ]; then
        [ -n "$path" ] || ln -sfn "$top" "$berth/repo"
    else
        if head_moves; then
            move_head
            git read-tree --reset "$index"
        elif [ "$index" != "$sent_index" ] && [ "$(git rev-parse --quiet --verify HEAD || echo -)" = "$head" ]; then
            git read-tree --reset "$index"
        fi
        # The next push needs this tree, so git gc must keep it.
        find_git_directory
        echo "$tree" 1<> "$git_directory/refs/berth-sent"
    fi
    echo "$head" >> "$sent.heads"
    # Written in place, so that a full disk cannot leave it empty.
    echo "$head $index $tree $branch" 1<> "$sent.state"
}

advice='Run berth pull and merge its branch first, or discard them with berth push --force.'
trap 'rm -rf "$upload" "$upload.tar"' EXIT
tar -xf "$upload.tar" -C "$berth"

# A shell ignores set -e in a command whose status is tested, so the status is read afterwards.
set +e
(set -e; for_each change_files "$@")
status=$?
if [ $status != 0 ]; then
    # Git does not say why it could not write a file.
    [ "$(stat -f -c %a "$berth")" -gt 16 ] || echo 'No space left on device' >&2
    rm -f "$upload.tar"
    for_each restore_files "$@"
    exit $status
fi
set -e
for_each record "$@"
cd -P "$top"
echo "$PWD"
