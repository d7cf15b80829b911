# shellcheck shell=bash
# Shared by the recipes. Each builds one image in the cache directory, unless it already exists.
set -euo pipefail
umask 022
export LC_ALL=C PATH=$PATH:/usr/sbin:/sbin

# shellcheck disable=SC2034 # for the recipes
recipes=$(dirname "$(readlink -f "${BASH_SOURCE[0]}")")
work=

say() { echo "$*" >&2; }
die() { say "$*"; exit 1; }
need() { command -v "$1" > /dev/null || die "$1 is missing; install the package $2, or run scripts/quickstart."; }

# Prints a short hash of the content of some files.
fingerprint() { cat "$@" | sha256sum | cut -c1-16; }

# Locks a directory, and creates the temporary directory $work in it, which is removed on exit.
begin_work() {
    mkdir -p "$1"
    exec 9< "$1"
    flock 9
    rm -rf --one-file-system "$1"/.work.*
    work=$(mktemp -d "$1/.work.XXXXXX")
    chmod 755 "$work"
    trap 'rm -rf --one-file-system "$work"' EXIT
}

# Prints the packages of the distribution's latest kernel for VMs. Ubuntu has a separate package
# for the modules.
kernel_packages() {
    local name
    name=$(apt-cache depends "linux-image-cloud-$(dpkg --print-architecture)" linux-image-virtual 2> /dev/null |
        awk '/Depends: linux-image/ && !found++ { print $2 }')
    [ -n "$name" ] || return
    echo "$name"
    apt-cache depends "$name" | awk '/Depends: linux-modules/ { print $2 }'
}

# read_template NAME: sources templates/NAME.sh. That file sets `description`, `packages` and the
# default size, adds its source files to `inputs`, and defines `customize ROOT`. It may source
# another template, read `distribution` and `suite`, and set `unavailable` to the reason why this
# host cannot build it. `recipe_version` is a hash of the inputs and of the script `template`.
# shellcheck disable=SC2034 # for the recipes
read_template() {
    [ -f "$recipes/templates/$1.sh" ] || die "There is no built-in template named $1."
    description='' packages=() inputs=() takes='about a minute' vcpu=1 memory_mib=512 disk_mib=8192
    distribution=$(sed -n 's/^ID=//p' /etc/os-release) unavailable=''
    suite=$(sed -n 's/^VERSION_CODENAME=//p' /etc/os-release)
    # shellcheck source=/dev/null
    . "$recipes/templates/$1.sh"
    recipe_version=$(fingerprint "$recipes/template" "${inputs[@]}")
}

# Succeeds if the template in a directory was built by the recipe that read_template last read.
follows_recipe() { [ "$(cut -d- -f1 "$1/version" 2> /dev/null)" = "$recipe_version" ]; }

# Prints the host's package sources that are the distribution's own, as lines of a sources.list.
distribution_sources() {
    # shellcheck disable=SC2016
    apt-get indextargets --format '$(ORIGIN)|$(REPO_URI) $(RELEASE) $(COMPONENT)' 'Created-By: Packages' |
        sed -nE 's/^(Debian|Ubuntu)\|/deb /p' | grep -v -e -backports | while read -r kind uri rest; do
        # A guest has no copy of the file that lists a cloud host's mirrors.
        [[ $uri != mirror+file:* ]] || uri=$(awk '!/^#/ && NF && !found++ { print $1 }' "$(sed 's|^mirror+file:||; s|/$||' <<< "$uri")")
        echo "$kind $uri $rest"
    done | sort -u
}
