#!/usr/bin/env bash
# Tries two fixes, each in a live fork of one sandbox, and keeps the fork whose tests pass.
set -euo pipefail

project=$(berth create)
berth exec "$project" -- bash -c '
    echo "def mean(values): return sum(values) // len(values)" > stats.py
    echo "from stats import mean; assert mean([1, 2]) == 1.5" > test.py'

for fix in 's|//|%|' 's|//|/|'; do
    fork=$(berth fork "$project")
    if berth exec "$fork" -- bash -c "sed -i '$fix' stats.py && python3 test.py 2> /dev/null"; then
        echo "$fix passes; it is kept in $fork"
    else
        echo "$fix fails"
        berth rm "$fork"
    fi
done
berth rm "$project"
