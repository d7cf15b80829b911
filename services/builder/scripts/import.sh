# shellcheck shell=dash disable=SC2154
# Fetches `image`, using `credentials` and `verify`, or reads an image archive from standard input.
# Then replaces everything on this disk with it, and saves its configuration as `image_config`. A
# malicious image can affect only this sandbox.
work=$(mktemp -d /.berth-XXXXXX)

# umoci cannot read zstd, and skopeo decompresses layers only on their way to a directory.
decompress_zstd_layers() {
    skopeo inspect --raw "oci:$work/image:image" | grep -q +zstd || return 0
    skopeo --insecure-policy copy --quiet --dest-decompress "oci:$work/image:image" "dir:$work/plain"
    rm -r "$work/image"
    skopeo --insecure-policy copy --quiet --dest-oci-accept-uncompressed-layers \
        "dir:$work/plain" "oci:$work/image:image"
    rm -r "$work/plain"
}

fetch() {
    local source layers=--dest-oci-accept-uncompressed-layers
    # A digest decides alone, and skopeo refuses a tag beside it.
    source=docker://$(echo "$image" | sed 's/:[^:/@]*@/@/')
    if [ -z "$image" ]; then
        cat > "$work/archive"
        tar -t -f "$work/archive" > "$work/listing" || die "the image archive is not a tar file"
        source=oci-archive:$work/archive
        # A Docker archive's layers are uncompressed, but skopeo would label them as gzip.
        if grep -qxE '(\./)?manifest\.json' "$work/listing"; then
            source=docker-archive:$work/archive layers=--dest-compress-level=1
        fi
    fi
    skopeo --insecure-policy copy --remove-signatures --retry-times 2 --src-tls-verify="$verify" \
        ${credentials:+"--src-creds=$credentials"} "$layers" \
        "$source" "oci:$work/image:image"
    # The copy's configuration has lost Docker's own fields, such as Shell and OnBuild.
    skopeo inspect --config --raw --retry-times 2 --tls-verify="$verify" \
        ${credentials:+"--creds=$credentials"} "$source" > "$tools/config.json"
    rm -f "$work/archive"
    decompress_zstd_layers
    skopeo inspect --config "oci:$work/image:image" > "$tools/parsed.json"
    [ -s "$tools/config.json" ] || cp "$tools/parsed.json" "$tools/config.json" # a schema 1 image

    local wanted found
    wanted=$(/usr/bin/dpkg --print-architecture)
    found=$(sed -n 's/^    "architecture": "\(.*\)".*/\1/p' "$tools/parsed.json")
    [ "${found:-$wanted}" = "$wanted" ] || die "the image is for $found, and sandboxes run $wanted"
    echo "Unpacking"
    umoci raw unpack --image "$work/image:image" "$work/root"
}

must_keep() { case ${1##*/} in dev | proc | run | sys | lost+found | "${work#/}") ;; *) return 1 ;; esac; }

if [ "$image" = scratch ]; then echo '{}' > "$tools/config.json"; else fetch; fi
for entry in /* /.[!.]*; do must_keep "$entry" || rm -rf "$entry"; done
for entry in "$work"/root/* "$work"/root/.[!.]* "$work"/root/..?*; do
    if exists "$entry" && ! must_keep "$entry"; then mv "$entry" /; fi
done
show_saved_run
find "$saved_run" -mindepth 1 -maxdepth 1 -exec rm -rf {} +
if [ -d "$work/root/run" ] && [ ! -L "$work/root/run" ]; then cp -a "$work/root/run/." "$saved_run"; fi
rm -rf "$work"
mkdir -p "${image_config%/*}"
mv "$tools/config.json" "$image_config"
exists /tmp || mkdir -m 1777 /tmp
discard_free_blocks
