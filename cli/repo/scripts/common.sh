# shellcheck shell=dash disable=SC2034
# Comes before each of the other scripts, which start in the home directory.
# docs/internals/repositories.md describes their files and formats.
set -eu
export LC_ALL=C
home=$PWD
berth=$home/.berth

die() {
    printf '%s\n' "$@" >&2
    exit 1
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

# index_all_files FILE: makes an index of the working tree, and has git use it from here on.
# Git replaces an index and never writes into one, so a link serves as a copy.
index_all_files() {
    [ ! -f "$git_directory/index" ] || ln -f "$git_directory/index" "$1"
    export GIT_INDEX_FILE="$1"
    git -c advice.addEmbeddedRepo=false -c core.safecrlf=false add --all
}
