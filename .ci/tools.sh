# Installers that the steps share. Programs that Debian lacks go under $TOOLS.
export TOOLS=${SENET_TOOLS:-${XDG_CACHE_HOME:-$HOME/.cache}/senet-tools}
export PATH=$TOOLS/bin:$PATH
export CARGO_INCREMENTAL=0

# need_debian PACKAGE...
need_debian() {
    dpkg -s "$@" >/dev/null 2>&1 && return
    local sudo=
    ((EUID == 0)) || sudo=sudo
    $sudo apt-get update -qq
    $sudo env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "$@"
}

# need_crate PROGRAM: unoptimised, because building these takes longer than running them.
need_crate() {
    command -v "$1" >/dev/null ||
        cargo install --quiet --locked --debug --config profile.dev.debug=0 --root "$TOOLS" "$1"
}
