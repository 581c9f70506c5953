//! Arithmetic, chance and hashing that give the same bits on every machine.
