//! A game with everything at once, whose players tap, hitch, change level and leave.

mod game;
mod machine;
mod table;

mod hitches;
mod levels;
mod saves;
mod soak;
mod spawns;
mod taps;
mod timeline;
