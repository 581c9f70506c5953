# The Godots that Debian's stable release lacks. Source `tools.sh` first.

# Afterwards $TOOLS/godot has the programs `godot3-server` and `godot`.
need_newer_godots() {
    exclusively godot fetch_godot "$TOOLS/godot"
}

# Unpacks Debian sid's Godot 3.6 and 4 with their own libraries, and installs nothing on the system.
fetch_godot() (
    local dir=$1 mirror package
    [[ -x $dir/godot ]] && exit
    rm -rf "$dir" && mkdir -p "$dir"/apt/{lists/partial,cache/archives/partial,none} && cd "$dir" || exit
    mirror=${DEBIAN_MIRROR:-$(awk '/^URIs:/ { print $2; exit }' /etc/apt/sources.list.d/debian.sources)} || exit
    echo "deb [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] $mirror sid main" >apt/sources.list
    : >apt/status
    local apt=(timeout 120 apt-get -qq -o Acquire::Languages=none -o Dir::Cache="$dir/apt/cache"
        -o Dir::Etc::sourcelist="$dir/apt/sources.list" -o Dir::Etc::sourceparts="$dir/apt/none"
        -o Dir::State::lists="$dir/apt/lists" -o Dir::State::status="$dir/apt/status")
    "${apt[@]}" update || exit
    "${apt[@]}" -y --no-install-recommends --download-only install godot godot3-server || exit
    for package in apt/cache/archives/*.deb; do
        dpkg-deb -x "$package" root || exit
    done
    rm -r apt

    local libraries
    libraries=$(echo "$dir"/root/usr/lib/*-linux-gnu)
    for program in godot3-server godot; do
        printf '#!/bin/sh\nexec "%s" --library-path "%s" "%s" "$@"\n' "$(echo "$libraries"/ld-linux*)" \
            "$libraries:$libraries/pulseaudio" "$dir/root/usr/bin/$program" >"$program"
        chmod +x "$program"
    done
)
