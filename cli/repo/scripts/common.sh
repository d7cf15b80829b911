# shellcheck shell=dash disable=SC2034,SC2154
# Comes before each of the other scripts, which start in the home directory.
# docs/internals/repositories.md describes their files and formats.
set -eu
export LC_ALL=C
home=$PWD
berth=$home/.berth
newline='
'

# No hook or file system monitor runs. This variable is what git -c sets, in every version.
export GIT_CONFIG_PARAMETERS="${GIT_CONFIG_PARAMETERS:+$GIT_CONFIG_PARAMETERS }'core.hooksPath=/dev/null'\
 'core.fsmonitor=false' 'core.safecrlf=false' 'advice.addEmbeddedRepo=false'"

# Fails with a message for the user. guest.c knows this status.
die() {
    printf '%s\n' "$@" >&2
    exit 100
}

command -v git > /dev/null || die "the sandbox's template has no git"

# Sets git_directory for the repository in the current directory.
find_git_directory() {
    if [ -d .git ]; then
        git_directory=$PWD/.git
    else
        [ -f .git ] || die "$PWD in the sandbox is no longer a git repository"
        git_directory=$(git rev-parse --absolute-git-dir)
    fi
}

# use_index_copy FILE: has git use a copy of the index from here on.
# Git replaces an index and never writes into one, so a link serves as a copy.
use_index_copy() {
    [ ! -f "$git_directory/index" ] || ln -f "$git_directory/index" "$1"
    export GIT_INDEX_FILE="$1"
}

# index_all_files FILE: makes an index of the working tree, and has git use it from here on.
# Sets skipped to lines that name what it has left out.
index_all_files() {
    local file worktree messages status=0
    use_index_copy "$1"
    skipped=''
    set --
    for file in "$git_directory"/worktrees/*/gitdir; do
        [ -s "$file" ] || continue
        read -r worktree < "$file"
        [ -e "$worktree" ] || continue
        worktree=${worktree%/.git}
        case $worktree in "$PWD"/*) set -- "$@" ":(exclude,literal)${worktree#"$PWD"/}" ;; esac
        skipped="${skipped}worktree '${worktree#"$PWD"/}'$newline"
    done

    # Git exits with 1 if it has skipped a path. That is a failure only if it could not write.
    messages=$(git add --all --ignore-errors -- "$@" 2>&1) || status=$?
    case $messages in *'failed to insert into database'*) status=128 ;; esac
    [ $status -le 1 ] || die "in the sandbox: $messages"
    skipped=$skipped$messages
}

# was_pulled LINE: searches the record of pulls without starting a process.
was_pulled() {
    local line
    [ -f "$sent.pulled" ] || return 1
    while read -r line; do
        [ "$line" != "$1" ] || return 0
    done < "$sent.pulled"
    return 1
}

# record_copy_pulls PULLS: records the pulls that read a copy of the sandbox, from pull_log.c.
record_copy_pulls() {
    local pull kind
    for pull in $1; do
        kind=tree
        [ "${pull%:*}" != inherited ] || kind=inherited
        case ${pull%:*} in
        - | inherited) ;;
        *) was_pulled "${pull%:*} $sent_tree commit" || echo "${pull%:*} $sent_tree commit" ;;
        esac
        was_pulled "${pull#*:} $sent_tree $kind" || echo "${pull#*:} $sent_tree $kind"
    done >> "$sent.pulled"
}

# keep_trees TREE...: keeps git gc from removing trees that the record of pulls names.
keep_trees() {
    local ref
    for ref; do
        ref=$git_directory/refs/berth-pulled-$ref
        # Git takes an empty ref, which a full disk would leave, for damage.
        [ -s "$ref" ] || echo "${ref##*-}" > "$ref" || rm -f "$ref"
    done
}
