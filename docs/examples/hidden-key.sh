#!/usr/bin/env bash
# API_KEY=… hidden-key.sh api.example.com /v1/me
# Calls an API from a sandbox, with a key that the sandbox never sees.
set -euo pipefail

printenv API_KEY | berth secret set API_KEY --host "$1"

# The gateway sets the header, outside the VM. Inside, the variable is only a placeholder.
# shellcheck disable=SC2016
berth run --secret API_KEY -- bash -c '
    echo "the sandbox has: $API_KEY"
    curl --fail --silent --show-error "$0"' "https://$1$2"
