# Advisories are left out: they change from day to day, and the commit under test does not.
if has_conda; then
    need_conda "$TOOLS/cargo-deny" cargo-deny=0.19
    PATH=$TOOLS/cargo-deny/bin:$PATH
fi
need_crate cargo-deny
cargo deny --locked check bans licenses sources
