# shellcheck shell=dash disable=SC2154,SC2164
# Packs the file at `url`, or else the repository `git`, into the input `archive`. Also takes
# `checksum` and `excluded`, and for a repository `ref`, `directory` and `keep_git`. Writes a hash
# of what it fetched to $tools/digest.
cd "$(mktemp -d /.berth-XXXXXX)"

without_login() { printf '%s\n' "$1" | sed -E 's#^([a-z]+://)[^/]*@#\1#'; }

fetch_file() {
    local path=${url%%[?#]*} name
    path=${path#*://}/
    name=$(basename "/${path#*/}")
    name=$(httpd -d "$(echo "$name" | sed 's/+/%2B/g')")
    case ${name##*/} in '' | . | ..) name=__unnamed__ ;; esac
    name=./${name##*/}
    /usr/bin/curl --fail --silent --show-error --location --globoff --remote-time --retry 2 \
        --proto '=http,https' --output "$name" -- "$url" ||
        die "cannot fetch $(without_login "${url%%[?#]*}")"
    : >> "$name" # curl makes no file for an empty reply
    chmod 600 "$name"
    digest=$(sha256sum < "$name" | cut -d ' ' -f 1)
    [ "${checksum:-$digest}" = "$digest" ] || die "the file's checksum is sha256:$digest"
    paths='*' "$archiver" pack . > "$archive"
}

# A login in the URL reaches git as a setting, so that no file in .git has it.
add_remote() {
    local plain
    plain=$(without_login "$git")
    git remote add -- origin "$plain"
    export GIT_CONFIG_COUNT=1 GIT_CONFIG_KEY_0="url.${git%"/${git#*://*/}"}/.insteadOf" \
        GIT_CONFIG_VALUE_0="${plain%"/${plain#*://*/}"}/"
}

# A server need not serve a commit by its hash, or a shallow history.
fetch_repository() {
    export GIT_TERMINAL_PROMPT=0 GIT_ALLOW_PROTOCOL=http:https:git
    git init --quiet --initial-branch=master --template=
    add_remote
    if git fetch --quiet --depth 1 -- origin "${ref:-HEAD}" 2> /dev/null ||
        git fetch --quiet -- origin "${ref:-HEAD}" 2> /dev/null; then
        digest=$(git rev-parse 'FETCH_HEAD^{commit}')
        # Tools take a project's version from `git describe`.
        if cut -f 3 .git/FETCH_HEAD | grep -q '^tag '; then
            git update-ref "refs/tags/${ref#refs/tags/}" FETCH_HEAD
        fi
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
