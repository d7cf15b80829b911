# shellcheck shell=dash disable=SC2154
# Fetches `image`, with `credentials` and `verify`, or else reads an archive from standard input;
# then puts it in the place of all that is on this disk. An image can reach no further than that.
work=$(mktemp -d /.berth-XXXXXX)

fetch() {
    local origin=docker://$image layers=--dest-oci-accept-uncompressed-layers
    if [ -z "$image" ]; then
        cat > "$work/archive"
        tar -t -f "$work/archive" > "$work/listing" || die "the image archive is not a tar file"
        origin=oci-archive:$work/archive
        # Its layers are plain, and skopeo would label them as gzip all the same.
        if grep -qxE '(\./)?manifest\.json' "$work/listing"; then
            origin=docker-archive:$work/archive layers=--dest-compress-level=1
        fi
    fi
    skopeo --insecure-policy copy --remove-signatures --retry-times 2 --src-tls-verify="$verify" \
        ${credentials:+"--src-creds=$credentials"} "$layers" \
        "$origin" "oci:$work/image:image"
    rm -f "$work/archive"
    skopeo inspect --config "oci:$work/image:image" > "$tools/config.json"

    local wanted found
    wanted=$(/usr/bin/dpkg --print-architecture)
    found=$(sed -n 's/^    "architecture": "\(.*\)".*/\1/p' "$tools/config.json")
    [ "${found:-$wanted}" = "$wanted" ] || die "the image is for $found, and sandboxes run $wanted"
    echo "Unpacking"
    umoci raw unpack --image "$work/image:image" "$work/root"
}

is_the_vms() { case ${1##*/} in dev | proc | run | sys | lost+found | "${work#/}") ;; *) return 1 ;; esac; }

if [ "$image" = scratch ]; then echo '{}' > "$tools/config.json"; else fetch; fi
for entry in /* /.[!.]*; do is_the_vms "$entry" || rm -rf "$entry"; done
for entry in "$work"/root/* "$work"/root/.[!.]* "$work"/root/..?*; do
    if exists "$entry" && ! is_the_vms "$entry"; then mv "$entry" /; fi
done
rm -rf "$work"
mkdir -p /etc
exists /tmp || mkdir -m 1777 /tmp
# So that the snapshot does not hold the layers too. Not every VMM can.
sync
fstrim / 2> /dev/null || true
