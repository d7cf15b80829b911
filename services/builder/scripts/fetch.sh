# shellcheck shell=dash disable=SC2154,SC2164
# Packs the file at `url`, or else the repository `git`, into the input `archive`. Also takes
# `checksum` and `excluded`, and for a repository `ref`, `directory` and `keep_git`. Writes a hash
# of what it fetched to $tools/digest.
cd "$(mktemp -d /.berth-XXXXXX)"

fetch_file() {
    local path=${url%%[?#]*} name
    path=${path#*://}/
    name=$(basename "/${path#*/}")
    name=$(httpd -d "$(echo "$name" | sed 's/+/%2B/g')")
    case ${name##*/} in '' | . | ..) name=__unnamed__ ;; esac
    name=./${name##*/}
    /usr/bin/curl --fail --silent --show-error --location --globoff --remote-time --retry 2 \
        --proto '=http,https' --output "$name" -- "$url"
    : >> "$name" # curl makes no file for an empty reply
    chmod 600 "$name"
    digest=$(sha256sum < "$name" | cut -d ' ' -f 1)
    [ "${checksum:-$digest}" = "$digest" ] || die "the file's checksum is sha256:$digest"
    paths='*' "$archiver" pack . > "$archive"
}

# A server need not serve a commit by its hash, or a shallow history.
fetch_repository() {
    export GIT_TERMINAL_PROMPT=0 GIT_ALLOW_PROTOCOL=http:https:git
    git init --quiet --initial-branch=master --template=
    git remote add -- origin "$git"
    if git fetch --quiet --depth 1 -- origin "${ref:-HEAD}" 2> /dev/null ||
        git fetch --quiet -- origin "${ref:-HEAD}" 2> /dev/null; then
        digest=$(git rev-parse 'FETCH_HEAD^{commit}')
    else
        git fetch --quiet --tags origin
        digest=$(git rev-parse --quiet --verify --end-of-options "$ref^{commit}") || die "there is no ref $ref"
    fi
    case $digest in "$checksum"*) ;; *) die "the commit is $digest" ;; esac
    git checkout --quiet --detach "$digest"
    git submodule --quiet update --init --recursive
    [ "$keep_git" ] || find . -name .git -prune -exec rm -rf {} +
    is_directory "./$directory" || die "the repository has no directory $directory"
    paths=. "$archiver" pack "./$directory" > "$archive"
}

if [ "$url" ]; then fetch_file; else fetch_repository; fi
printf %s "$digest" > "$tools/digest"
