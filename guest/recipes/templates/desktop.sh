# shellcheck shell=bash disable=SC2034,SC2154
# A desktop for computer use. E2B's desktop SDKs start this template by default, and then start the
# display themselves, so nothing is running in it at first.
# shellcheck source=guest/recipes/templates/seed.sh
. "${BASH_SOURCE[0]%/*}/seed.sh"
start_desktop=${BASH_SOURCE[0]%/*}/start-desktop
novnc_proxy=${BASH_SOURCE[0]%/*}/novnc_proxy.py
inputs+=("${BASH_SOURCE[0]}" "$start_desktop" "$novnc_proxy")
description='An Xfce desktop with Chromium, Playwright and a viewer for browsers'
takes='about five minutes'
vcpu=2 memory_mib=2048
[ "$distribution" = debian ] || unavailable='Ubuntu has Chromium only as a snap'
packages+=(chromium chromium-headless-shell libatomic1)
packages+=(dbus-x11 mousepad thunar xfce4-panel xfce4-session xfce4-settings xfce4-terminal
    xfdesktop4 xfwm4 xvfb)
packages+=(fonts-dejavu-core fonts-droid-fallback fonts-liberation fonts-noto-color-emoji)
# The programs that E2B's SDKs run.
packages+=(libgtk-3-bin net-tools novnc scrot x11-utils x11-xserver-utils x11vnc xdg-utils xdotool)

# Chromium's helpers give up after 15 s otherwise, which an emulated guest can need to start one.
chromium_flags=--ipc-connection-timeout=300

# wrap_program PATH COMMAND
wrap_program() {
    mkdir -p "${1%/*}"
    printf '#!/bin/sh\nexec %s "$@"\n' "$2" > "$1"
    chmod 755 "$1"
}

# Puts the distribution's Chromium where Playwright would download its own.
add_playwright_browsers() {
    local root=$1 home revision browsers
    revision=$(/usr/bin/python3 -c 'import json, sys
print(next(each["revision"] for each in json.load(sys.stdin)["browsers"] if each["name"] == "chromium"))' \
        < "$(echo "$root"/usr/local/lib/python3*/dist-packages/playwright/driver/package/browsers.json)")
    for home in /home/user /root; do
        browsers=$root$home/.cache/ms-playwright
        wrap_program "$browsers/chromium-$revision/chrome-linux64/chrome" /usr/bin/chromium
        wrap_program "$browsers/chromium_headless_shell-$revision/chrome-headless-shell-linux64/chrome-headless-shell" \
            "/usr/bin/chromium-headless-shell $chromium_flags"
    done
    chroot "$root" chown -R user:user /home/user/.cache
}

# Puts noVNC where E2B's SDKs expect it, with a front page that connects at once.
add_viewer() {
    local viewer=$1/opt/noVNC
    install -D -m 755 "$novnc_proxy" "$viewer/utils/novnc_proxy"
    ln -s /usr/share/novnc/{app,core,vendor,vnc.html} "$viewer"
    echo '<meta http-equiv="refresh" content="0; vnc.html?autoconnect=true&amp;resize=scale">' > "$viewer/index.html"
}

customize() {
    local root=$1
    customize_seed "$root"
    install_python_packages "$root" playwright==1.66.1
    add_playwright_browsers "$root"
    add_viewer "$root"
    install -m 755 -t "$root/usr/bin" "$start_desktop"
    echo DISPLAY=:0 >> "$root/etc/environment"
    cat > "$root/etc/chromium.d/berth" << END
export CHROMIUM_FLAGS="\$CHROMIUM_FLAGS $chromium_flags --no-first-run --password-store=basic"
# Even a headless Chromium has no WebGL if DISPLAY names a display that is not running.
xset q > /dev/null 2>&1 || unset DISPLAY
END

    # Without a GPU, shadows and transparency only cost CPU time.
    sed -i s/^use_compositing=true/use_compositing=false/ "$root/usr/share/xfwm4/defaults"

    # The name that E2B's examples use.
    ln -s chromium "$root/usr/bin/google-chrome"
    sed '/^\[Desktop Entry]/a NoDisplay=true' "$root/usr/share/applications/chromium.desktop" \
        > "$root/usr/share/applications/google-chrome.desktop"
}
