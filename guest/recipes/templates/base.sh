# shellcheck shell=bash disable=SC2034
# What E2B's SDKs start by default.
# shellcheck source=guest/recipes/templates/seed.sh
. "${BASH_SOURCE[0]%/*}/seed.sh"
inputs+=("${BASH_SOURCE[0]}")
description='Python, Node, npm, git and a C toolchain'
takes='a few minutes'
packages+=(build-essential jq nodejs npm pkg-config python3-dev zip)

customize() { customize_base "$1"; }

customize_base() {
    customize_seed "$1"
    # As with pip, npm install --global needs no sudo, and does not check for its own updates.
    printf 'update-notifier=false\nfund=false\n' > "$1/etc/npmrc"
}
