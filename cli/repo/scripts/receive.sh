# shellcheck shell=dash disable=SC2154,SC3013
# receive.sh UPLOAD NAME FORCE SANDBOX [PATH BRANCH HEAD INDEX TREE]...
# Applies an uploaded archive to a repository and its submodules: to all of them, or to none.
# Prints the repository's directory.
upload=$berth/$1 force=$3 sandbox=$4 top=$berth/repo
[ -L "$top" ] || top=$home/$2
shift 4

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

# Prints a line for each state of the sandbox that the host may have merged, oldest first: a commit
# or a tree, and the tree of the push that came before it.
list_own_states() {
    local own_head
    # A fork may have been made before the work that was pulled from its parent.
    [ ! -f "$sent.pulled" ] || sed '/ inherited$/d' "$sent.pulled"
    # A commit can also reach the host in other ways than a pull.
    if own_head=$(git rev-parse --quiet --verify HEAD) && ! grep -qs "^$own_head" "$sent.pulled"; then
        echo "$own_head $sent_tree"
    fi
    echo "$(git write-tree) $sent_tree"
}

# was_sent COMMIT: returns whether an earlier push has brought it.
was_sent() { [ -z "$(sed 's/^/^/' "$sent.heads" | git rev-list --ignore-missing --max-count=1 --stdin "$1")" ]; }

# Sets merged to the newest of those states that the host has merged, or to nothing.
# Sets pushed_before to the tree that goes with it.
find_merged_state() {
    local commits state pushed newest
    commits=$(cat "$incoming/commits")
    list_own_states > "$incoming/states"
    while read -r state pushed _; do
        case "$commits $tree" in *"$state"*) merged=$state pushed_before=$pushed ;; esac
    done < "$incoming/states"

    # A commit names the sandbox if its pull could not be recorded here. The first listed is newest.
    newest=$(grep -m 1 -e " $sandbox\$" ${merged:+-e "$merged"} "$incoming/commits") || return 0
    case $newest in
    *"${merged:-none}"*) ;;
    *" $sandbox") was_sent "${newest%% *}" || merged=${newest%% *} pushed_before=$sent_tree ;;
    esac
}

# Prints the merged state's tree with the changes of the pushes since, which both sides have too.
add_later_pushes() {
    GIT_INDEX_FILE=$incoming/merged-index git read-tree "$merged" &&
        GIT_INDEX_FILE=$incoming/merged-index git read-tree -m -i "$pushed_before" "$sent_tree" &&
        GIT_INDEX_FILE=$incoming/merged-index git write-tree
}

# Sets base to the newest state that both sides have had: the last push, or else the work of the
# sandbox's that the host has merged since, which merged then names. A push changes only what the
# host has changed from it.
find_base() {
    local pushed_before="$sent_tree"
    merged=''
    if head_moves; then
        find_merged_state
    elif was_pulled "$tree $sent_tree tree"; then
        merged=$tree
    fi
    if [ -z "$merged" ]; then
        base=$sent_tree
        return
    fi
    echo "$merged" > "$incoming/merged"
    [ "$pushed_before" != "$sent_tree" ] && base=$(add_later_pushes 2> /dev/null) ||
        base=$(git rev-parse "$merged^{tree}")
}

# Runs git with the paths on standard input, which end with NUL, as its last arguments.
git_on_paths() { xargs -0 -r git --literal-pathspecs "$@" --; }

# Prints the first few of the paths on standard input, for a message.
list_for_user() { head -n 8 | while IFS='' read -r file; do printf '  %s%s\n' "$path" "$file"; done; }

# Fails if a file has been changed here, and not to what the host has, at or under a path that the
# host has changed or that is in the way of one.
refuse_own_changes() {
    local conflicts paths="$incoming/needed"
    git diff-tree -r -z --name-only "$base" "$tree" > "$paths"
    [ ! -f "$incoming/occupied" ] || cat "$incoming/occupied" >> "$paths"
    git_on_paths diff-index --cached --name-only "$base" < "$paths" > "$incoming/changed-here"
    [ -s "$incoming/changed-here" ] || return 0
    conflicts=$(git_on_paths diff-index --cached --name-only "$tree" < "$paths" |
        grep -Fx -f "$incoming/changed-here" | list_for_user)
    [ -z "$conflicts" ] || die "the sandbox has its own changes to:" "$conflicts" "$advice"
}

# Prints pairs of trees for git diff-tree, each after a heading, which git passes on.
list_pull_comparisons() {
    local state pushed kind shared="$sent_tree"
    printf 'pushed\n%s %s\n' "$base" "$tree"
    # A merge has brought the host what came after the earlier pulls.
    [ -z "$merged" ] || shared=$base
    while read -r state pushed kind; do
        [ "$state" != "$merged" ] || shared=$sent_tree
        [ "$kind" = commit ] || printf 'shared\n%s %s\npulled\n%s %s\n' "$pushed" "$shared" "$state" "$base"
    done < "$sent.pulled"
}

# A file that is as in base may still be work: the sandbox may have undone a change since a pull.
# The host may have that change from a squash or a restore, which leave no sign of where it is from.
# So this fails if the push would replace such a file, unless both sides have had a newer version.
refuse_undone_changes() {
    local conflicts
    [ -s "$sent.pulled" ] || return 0
    conflicts=$(list_pull_comparisons | git diff-tree -r --stdin --ignore-submodules | awk '
        /^shared$/ { split("", shared) }
        /^(pushed|shared|pulled)$/ { heading = $0; missing++ }
        /^[0-9a-f]+ [0-9a-f]+$/ { missing-- } # git repeats each pair that it can compare
        !sub(/^:[^\t]*\t/, "") { next }
        heading == "pushed" { pushed[$0] }
        heading == "shared" { shared[$0] }
        heading == "pulled" && $0 in pushed && !($0 in shared) { print; delete pushed[$0] }
        END { exit missing != 0 }') ||
        die "the sandbox was pulled while it was not running, and this repository lacks what was taken" \
            "Without that, a push cannot tell which changes the sandbox has undone since. Fetch that" \
            "branch, or run berth pull, merge what you want of it, and then run berth push --force."
    [ -n "$conflicts" ] || return 0
    git diff-index --cached --name-only "$base" > "$incoming/changed-here"
    conflicts=$(printf '%s\n' "$conflicts" | grep -Fxv -f "$incoming/changed-here" | list_for_user)
    [ -z "$conflicts" ] ||
        die "you have changed files in which the sandbox has undone changes that you pulled:" "$conflicts" \
            "Run berth pull, and take its versions with git restore --source BRANCH FILE..." \
            "To keep yours, merge its other work, and then run berth push --force."
}

# Prints what is in the way of the paths that the host adds: anything at such a path, or a file
# where one of its directories belongs. A repository is left for git to judge.
list_occupied_paths() {
    # shellcheck disable=SC2016
    git diff-tree -r -z --name-only --diff-filter=A "$base" "$tree" | xargs -0 -r sh -c '
        for added; do
            file=${added%%/*}
            while [ "$file" != "$added" ] && [ -d "$file" ] && [ ! -L "$file" ]; do
                rest=${added#"$file"/}
                file=$file/${rest%%/*}
            done
            if [ -L "$file" ] || { [ -e "$file" ] && [ ! -e "$file/.git" ]; }; then printf "%s\0" "$file"; fi
        done' sh
}

# Git would overwrite an ignored file, or remove a new one to make room for a directory.
check_added_paths() {
    list_occupied_paths > "$incoming/occupied"
    [ -s "$incoming/occupied" ] || return 0
    git_on_paths add --force < "$incoming/occupied"
    if [ "$force" = yes ]; then base=$(git write-tree); else refuse_own_changes; fi
}

# merge_files [--dry-run]: changes the files from base to the host's tree, or none on a conflict.
merge_files() {
    local messages
    messages=$(git read-tree "$@" -m -u --index-output="$incoming/after" "$base" "$tree" 2>&1) && return
    case $messages in
    *'would be overwritten'* | *'would be removed'* | *'not uptodate'* | *'would lose'*)
        rm -f "$incoming/changing"
        refuse_own_changes
        die "the sandbox has its own changes in $PWD:" "$messages" "$advice"
        ;;
    *) die "in the sandbox: $messages" ;;
    esac
}

# With the same HEAD, only the paths that the host has changed need to be looked at.
index_changed_paths() {
    ! head_moves && [ -f "$incoming/paths" ] && export GIT_INDEX_FILE="$incoming/before" &&
        git update-index --force-write-index --add --remove -z --stdin < "$incoming/paths" 2> /dev/null
}

replaces_index() {
    head_moves ||
        { [ "$index" != "$sent_index" ] && [ "$(git rev-parse --quiet --verify HEAD || echo -)" = "$head" ]; }
}

refuse_lock() { die "git is running in the sandbox, or has left $1 behind" "Wait, or remove that file."; }

# Takes git's lock on the index, and makes the one that record moves into place.
prepare_index() {
    local lock
    for lock in "$git_directory/index.lock" "$git_directory/HEAD.lock" "$git_directory/$branch.lock"; do
        [ ! -e "$lock" ] || refuse_lock "$lock"
    done
    # A link fails if another process has taken the lock since, and lets unlock_all know its own.
    : > "$incoming/lock"
    ln -s "$git_directory" "$incoming/lock-directory"
    ln "$incoming/lock" "$git_directory/index.lock"
    use_index_copy "$incoming/index"
    git read-tree --reset "$index"
}

unlock_all() {
    local lock
    for lock in "$upload"/*/lock; do
        [ ! "$lock" -ef "$lock-directory/index.lock" ] || rm "$lock-directory/index.lock"
    done
}

add_objects() {
    cp -Rlu "$incoming/git/." "$git_directory"
    [ -f "$incoming/shallow" ] || return 0
    [ ! -f "$git_directory/shallow" ] || cp "$git_directory/shallow" "$incoming/old-shallow"
    : > "$incoming/shallow-changed"
    cat "$incoming/shallow" >> "$git_directory/shallow"
}

remove_objects() {
    local file
    # Those that the repository had already were not linked, and stay.
    (cd "$incoming/git" && find . -type f) | while read -r file; do
        [ ! "$incoming/git/$file" -ef "$git_directory/$file" ] || rm "$git_directory/$file"
    done
    [ ! -f "$incoming/shallow-changed" ] || rm -f "$git_directory/shallow"
    [ ! -f "$incoming/old-shallow" ] || mv "$incoming/old-shallow" "$git_directory/shallow"
}

# Does all that comes before the first change to a working file.
prepare() {
    [ -n "$sent_tree" ] || return 0
    cd "$top/$path"
    find_git_directory
    add_objects
    [ ! -f "$incoming/pulled" ] || record_copy_pulls "$(cat "$incoming/pulled")"
    if [ "$force" = no ] && head_moves; then check_commits; fi
    if replaces_index; then prepare_index; fi
    if index_changed_paths; then
        find_base
    else
        index_all_files "$incoming/before"
        if [ "$force" = yes ]; then base=$(git write-tree); else find_base; fi
        check_added_paths
    fi
    [ "$force" = yes ] || refuse_undone_changes
    echo "$base" > "$incoming/base"
    # A single repository needs no trial, because git checks all its files before it changes one.
    [ ! -d "$upload/1" ] || merge_files --dry-run
}

update() {
    cd "$top/$path"
    read -r base < "$incoming/base"
    export GIT_INDEX_FILE="$incoming/before"
    : > "$incoming/changing"
    merge_files
}

change_files() { if [ -z "$sent_tree" ]; then create; else update; fi; }

restore_files() {
    read -r base < "$incoming/base"
    git diff-tree -r -z --name-only "$base" "$tree" | xargs -0 rm -f -- 2> /dev/null
    # A new directory may be where a file was.
    # shellcheck disable=SC2016
    git diff-tree -r -z --name-only --diff-filter=A "$base" "$tree" |
        xargs -0 sh -c 'for added; do rmdir -p -- "${added%/*}"; done' sh 2> /dev/null
    GIT_INDEX_FILE=$incoming/before git checkout-index --all --quiet
}

restore() {
    cd "$top/$path" 2> /dev/null || return 0
    if [ -f "$incoming/created" ]; then
        find . -mindepth 1 -delete
        [ -n "$path" ] || rmdir "$top"
    elif [ -n "$sent_tree" ] && [ -d "$incoming" ]; then
        find_git_directory
        [ ! -f "$incoming/changing" ] || restore_files
        remove_objects
    fi
}

# Keeps the trees that the record of pulls now names, and no others.
keep_pulled_trees() {
    git for-each-ref --format='delete %(refname)' 'refs/berth-pulled-*' | git update-ref --stdin
    [ -f "$sent.pulled" ] || return 0
    # shellcheck disable=SC2046
    keep_trees $(awk '$3 != "commit" { print $1, $2 }' "$sent.pulled")
}

# A pull that has been merged, or discarded, must not be the base of a later push. The trees of
# the others must stay.
update_pulls() {
    local merged last pushed
    [ -f "$sent.pulled" ] || return 0
    if [ "$force" = yes ]; then
        rm "$sent.pulled"
    elif [ -f "$incoming/merged" ]; then
        read -r merged < "$incoming/merged"
        last=$(grep -n "^$merged" "$sent.pulled" | tail -n 1)
        if [ -n "$last" ]; then sed -i "1,${last%%:*}d" "$sent.pulled"; else rm "$sent.pulled"; fi
    elif [ ! -f "$incoming/pulled" ]; then
        while read -r _ pushed _; do
            [ "$pushed" != "$sent_tree" ] || keep_trees "$pushed"
        done < "$sent.pulled"
        return 0
    fi
    keep_pulled_trees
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
        find_git_directory
        if head_moves; then move_head; fi
        [ ! -f "$incoming/index" ] || mv -f "$incoming/index" "$git_directory/index"
        update_pulls
        # The next push needs this tree, so git gc must keep it.
        echo "$tree" 1<> "$git_directory/refs/berth-sent"
    fi
    echo "$head" >> "$sent.heads"
    # Written in place, so that a full disk cannot leave it empty.
    echo "$head $index $tree $branch" 1<> "$sent.state"
}

advice='Run berth pull and merge its branch first, or discard them with berth push --force.'
trap 'unlock_all; rm -rf "$upload" "$upload.tar"' EXIT
trap 'exit 1' HUP INT TERM
tar -xf "$upload.tar" -C "$berth"

# A shell ignores set -e in a command whose status is tested, so the status is read afterwards.
set +e
(set -e; for_each prepare "$@"; for_each change_files "$@")
status=$?
if [ $status != 0 ]; then
    # Git does not say why it could not write a file.
    [ "$(stat -f -c %a "$berth")" -gt 16 ] || echo 'No space left on device' >&2
    rm -f "$upload.tar"
    for_each restore "$@"
    exit $status
fi
set -e
for_each record "$@"
cd -P "$top"
echo "$PWD"
