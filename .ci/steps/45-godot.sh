# Headless Godot of three versions, against senet in both roles and through the relay.
. .ci/godot.sh
need_debian godot3-server

# test_with PROGRAM MODULE: runs all but the tests for the other generation.
test_with() {
    echo "Godot $("$1" --version || true)"
    GODOT=$1 cargo test --workspace --test real_godot -- --skip "$2"
}

build_programs
test_with godot3-server godot_4::

if need_newer_godots; then
    test_with "$TOOLS/godot/godot3-server" godot_4::
    test_with "$TOOLS/godot/godot" godot_3::
else
    # They are unpinned, so a bad day in sid must not stop the build.
    printf '%s\n' '!!!' '!!! WARNING: Godot 3.6 and 4 could not be downloaded, and were NOT TESTED.' '!!!' >&2
fi
