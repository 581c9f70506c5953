//! What senet adds to a plain UDP echo, and the most that it may.

use serde_json::{Value, json};

use super::{Board, Elf, workout};

/// Bytes of each kind of memory.
#[derive(Clone, Copy, Debug)]
pub struct Sizes {
    /// Code, constants and initial values.
    pub flash: usize,
    /// Statics, less the baseline's datagram buffer, so that senet's own counts as added.
    pub ram: usize,
    /// The deepest that the stack went.
    pub stack: usize,
}

/// The features of the core that an echo server is built with.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Build {
    /// None.
    Smallest,
    /// Those that senet-embedded has by default.
    Defaults,
    /// `encryption-core`, with a shared key.
    SharedKey,
}

impl Build {
    /// From the least to the greatest.
    pub const ALL: [Self; 3] = [Self::Smallest, Self::Defaults, Self::SharedKey];

    /// Its key in the report.
    pub fn name(self) -> &'static str {
        self.program().strip_prefix("echo-").unwrap_or("smallest")
    }

    /// What the `build` script calls it.
    pub fn program(self) -> &'static str {
        match self {
            Self::Smallest => "echo",
            Self::Defaults => "echo-defaults",
            Self::SharedKey => "echo-shared-key",
        }
    }

    /// The most that senet may add.
    pub fn limits(self) -> Sizes {
        let [flash, ram, stack] = match self {
            Self::Smallest => [24 * 1024, 6 * 1024, 1280],
            Self::Defaults => [36 * 1024, 8 * 1024, 2 * 1024],
            Self::SharedKey => [60 * 1024, 10 * 1024, 5 * 1024],
        };
        Sizes { flash, ram, stack }
    }
}

impl Sizes {
    /// Those of the ENet echo server, after a workout.
    pub fn of_echo(build: Build, elf: &Elf) -> Self {
        const KEY: [u8; 32] = [7; 32];
        let board = match build {
            Build::Smallest => Board::start(&["--quiet"]),
            Build::Defaults => Board::start(&["--quiet", "--defaults"]),
            Build::SharedKey => Board::start_with_key(&["--quiet", "--shared-key"], &KEY),
        };
        match build {
            Build::SharedKey => workout::encrypted_echo(&board, KEY),
            _ => workout::enet_echo(&board),
        }
        Self {
            flash: elf.flash(),
            ram: elf.static_ram(),
            stack: board.stack_used(elf),
        }
    }

    /// Those of the plain UDP echo, after a workout.
    pub fn of_baseline(elf: &Elf) -> Self {
        let board = Board::start(&["--quiet", "--baseline"]);
        workout::udp_echo(&board);
        let ram = elf.static_ram() - elf.size_of("DATAGRAM");
        Self {
            flash: elf.flash(),
            ram,
            stack: board.stack_used(elf),
        }
    }

    /// How much more these are than `baseline`.
    pub fn over(self, baseline: Self) -> Self {
        Self {
            flash: self.flash.saturating_sub(baseline.flash),
            ram: self.ram.saturating_sub(baseline.ram),
            stack: self.stack.saturating_sub(baseline.stack),
        }
    }

    /// A sentence for each size that is past its limit.
    pub fn excesses(self, limits: Self) -> Vec<String> {
        [
            ("flash", self.flash, limits.flash),
            ("RAM", self.ram, limits.ram),
            ("stack", self.stack, limits.stack),
        ]
        .into_iter()
        .filter(|(_, size, limit)| size > limit)
        .map(|(name, size, limit)| {
            format!("{size} bytes of {name} are added, and the limit is {limit}")
        })
        .collect()
    }

    /// These as a JSON object.
    pub fn to_json(self) -> Value {
        json!({"flash": self.flash, "ram": self.ram, "stack": self.stack})
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn one_byte_past_any_limit_is_an_excess() {
        let limits = Sizes {
            flash: 24_576,
            ram: 6144,
            stack: 1280,
        };
        assert!(limits.excesses(Build::Smallest.limits()).is_empty());
        assert_eq!(
            Sizes {
                flash: 24_577,
                ..limits
            }
            .excesses(Build::Smallest.limits()),
            ["24577 bytes of flash are added, and the limit is 24576"]
        );
        assert_eq!(
            Sizes {
                ram: 6145,
                ..limits
            }
            .excesses(Build::Smallest.limits())
            .len(),
            1
        );
        assert_eq!(
            Sizes {
                stack: 1281,
                ..limits
            }
            .excesses(Build::Smallest.limits())
            .len(),
            1
        );
    }
}
