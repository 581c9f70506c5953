# The embedded backend and the core on chips, with every feature that needs no allocator.
. .ci/targets.sh
chips=(thumbv6m-none-eabi thumbv7em-none-eabihf riscv32imc-unknown-none-elf)
need_targets "${chips[@]}"

transport=batching,compression,defmt,encryption,extensions,fec,pacing,stats,streaming
netcode=clock,codec,fixed,godot,lockstep,replication,room,rpc,serde
without_warnings cargo check "${chips[@]/#/--target=}" \
    --package senet-embedded --features "$transport,$netcode,embedded-nal-async"

# The serial driver on the UARTs of real HALs.
(
    cd backend-embedded/firmware/hals
    cargo fmt --check
    without_warnings cargo check --locked --target=riscv32imc-unknown-none-elf --target=thumbv7em-none-eabihf
)
