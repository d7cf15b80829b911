# shellcheck shell=dash disable=SC2154,SC2164
# clone.sh URL NAME USER EMAIL
# Clones a repository, and records it as receive.sh does. Prints its directory.
[ ! -L "$berth/repo" ] || die "the sandbox already has a repository"
GIT_TERMINAL_PROMPT=0 git clone --quiet --recurse-submodules -- "$1" "$home/$2"
cd "$home/$2"

{
    echo
    # shellcheck disable=SC2016
    git submodule --quiet foreach --recursive 'printf "%s/\n" "$displaypath"'
} | while IFS='' read -r path; do
    cd "$home/$2/$path"
    git config user.name "$3"
    git config user.email "$4"
    head=$(git rev-parse --quiet --verify HEAD) || head=-
    branch=$(git symbolic-ref --quiet HEAD) || branch=-
    tree=$(git write-tree)
    mkdir -p "$berth/sent/$path"
    echo "$head" > "$berth/sent/$path.heads"
    echo "$head $tree $tree $branch" > "$berth/sent/$path.state"
done
ln -s "$PWD" "$berth/repo"
echo "$PWD"
