# Without the core's features, much of the engine is compiled differently.
cargo test --quiet --package senet-transport --no-default-features --test small
cargo test --quiet --package senet-transport --features encryption-core --test small
