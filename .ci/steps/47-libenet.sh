# Our libenet.so.7 against Debian's: its interface, seeded scripts, other people's games, and the benchmark.
. .ci/godot.sh
need_debian libenet-dev g++ pkgconf valgrind iproute2 cube2 cube2-data cube2-server xvfb libgl1-mesa-dri python3-enet godot3-server

prefix=${CARGO_TARGET_DIR:-target}/libenet
backend-std/libenet/install "$prefix"
backend-std/libenet/tests/run "$prefix"
backend-std/libenet/tests/games/run "$prefix" cube2 pyenet godot3
if need_newer_godots; then
    GODOT4=$TOOLS/godot/godot backend-std/libenet/tests/games/run "$prefix" godot4
else
    printf '%s\n' '!!!' '!!! WARNING: Godot 4 could not be downloaded, and was NOT TESTED on our libenet.' '!!!' >&2
fi
backend-std/libenet/bench/run "$prefix" --short
