# The chat through real NATs, and LAN discovery by real broadcast, in namespaces of their own.
need_debian iproute2 nftables util-linux
build_programs

as_root=()
((EUID == 0)) || as_root=(--map-root-user)
for scene in relay cone symmetric lan; do
    unshare "${as_root[@]}" --net --mount --pid --fork --kill-child \
        tests/rooms-in-namespaces.sh "$programs" "$scene" &
    scenes+=($!)
done
for scene in "${scenes[@]}"; do
    wait "$scene"
done
