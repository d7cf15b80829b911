# shellcheck shell=bash
# Shared by the recipes. Each makes one image under the cache directory, unless it is there.
set -euo pipefail
umask 022
export LC_ALL=C PATH=$PATH:/usr/sbin:/sbin

# shellcheck disable=SC2034 # for the recipes
recipes=$(dirname "$(readlink -f "${BASH_SOURCE[0]}")")
work=

say() { echo "$*" >&2; }
die() { say "$*"; exit 1; }
need() { command -v "$1" > /dev/null || die "$1 is missing; install the package $2, or run scripts/quickstart."; }

# A short name for the content of some files.
fingerprint() { cat "$@" | sha256sum | cut -c1-16; }

# Takes a directory's lock, and makes $work beside what it will become.
begin_work() {
    mkdir -p "$1"
    exec 9< "$1"
    flock 9
    rm -rf --one-file-system "$1"/.work.*
    work=$(mktemp -d "$1/.work.XXXXXX")
    chmod 755 "$work"
    trap 'rm -rf --one-file-system "$work"' EXIT
}

# The distribution's own archives among the host's package sources, as lines of a sources.list.
distribution_sources() {
    # shellcheck disable=SC2016
    apt-get indextargets --format '$(ORIGIN)|$(REPO_URI) $(RELEASE) $(COMPONENT)' 'Created-By: Packages' |
        sed -nE 's/^(Debian|Ubuntu)\|/deb /p' | grep -v -e -backports | while read -r kind uri rest; do
        # A guest has no copy of the file that lists a cloud host's mirrors.
        [[ $uri != mirror+file:* ]] || uri=$(awk '!/^#/ && NF && !found++ { print $1 }' "$(sed 's|^mirror+file:||; s|/$||' <<< "$uri")")
        echo "$kind $uri $rest"
    done | sort -u
}
