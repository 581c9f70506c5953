//! A linked image, read with Debian's `binutils-arm-none-eabi`.

use std::process::Command;

use super::{output_of, script};

/// One of the firmware's programs.
#[derive(Debug)]
pub struct Elf {
    path: String,
    symbols: Vec<Symbol>,
}

#[derive(Debug)]
struct Symbol {
    name: String,
    address: usize,
    size: usize,
    section: String,
}

impl Elf {
    /// Runs the firmware's `build` script with `arguments`.
    pub fn build(arguments: &[&str]) -> Self {
        let path = output_of(Command::new(script("build")).args(arguments))
            .trim()
            .to_owned();
        let table = binutil("nm", &["--demangle", "--format=sysv", &path]);
        let symbols = table.lines().filter_map(Symbol::parse).collect();
        Self { path, symbols }
    }

    /// Where the file is.
    pub fn path(&self) -> &str {
        &self.path
    }

    /// Bytes of code, constants and initial values.
    pub fn flash(&self) -> usize {
        let [text, data, _] = self.totals();
        text + data
    }

    /// Bytes of statics.
    pub fn static_ram(&self) -> usize {
        let [_, data, bss] = self.totals();
        data + bss
    }

    pub(crate) fn address(&self, name: &str) -> usize {
        self.symbol(name).address
    }

    pub(crate) fn size_of(&self, name: &str) -> usize {
        self.symbol(name).size
    }

    /// Everything in the image that a small chip should not pay for.
    pub fn dead_weight(&self) -> Vec<String> {
        let symbols = self
            .symbols
            .iter()
            .filter_map(|symbol| Some(format!("{}: {}", symbol.dead_weight()?, symbol.name)));
        let listing = binutil(
            "objdump",
            &["--disassemble", "--no-show-raw-insn", &self.path],
        );
        let instructions = listing
            .lines()
            .filter(|line| line.split('\t').nth(1).is_some_and(is_atomic_instruction))
            .map(|line| format!("atomics: {}", line.trim()));
        symbols.chain(instructions).collect()
    }

    fn symbol(&self, name: &str) -> &Symbol {
        (self.symbols.iter())
            .find(|symbol| symbol.name.rsplit("::").next() == Some(name))
            .unwrap_or_else(|| panic!("{} has no symbol {name}", self.path))
    }

    fn totals(&self) -> [usize; 3] {
        let table = binutil("size", &[&self.path]);
        let mut numbers = table
            .split_whitespace()
            .filter_map(|word| word.parse().ok());
        [(); 3].map(|()| numbers.next().expect("size prints text, data and bss"))
    }
}

impl Symbol {
    fn parse(line: &str) -> Option<Self> {
        let fields: Vec<_> = line.split('|').map(str::trim).collect();
        let [name, address, _, _, size, _, section] = fields[..] else {
            return None;
        };
        Some(Self {
            name: name.to_owned(),
            address: usize::from_str_radix(address, 16).ok()?,
            size: usize::from_str_radix(size, 16).unwrap_or(0),
            section: section.to_owned(),
        })
    }

    fn dead_weight(&self) -> Option<&'static str> {
        const KINDS: [(&str, &[&str]); 4] = [
            (
                "floating point",
                &[
                    "__aeabi_f",
                    "__aeabi_d",
                    "compiler_builtins::float",
                    "sf3",
                    "df3",
                ],
            ),
            ("atomics", &["__atomic_", "__sync_"]),
            ("formatting", &["core::fmt::"]),
            ("an allocator", &["__rust_alloc"]),
        ];
        if self.section == ".data" && self.size > 0 {
            return Some("a static outside .bss");
        }
        let (kind, _) = KINDS
            .iter()
            .find(|(_, marks)| marks.iter().any(|mark| self.name.contains(mark)))?;
        Some(kind)
    }
}

fn is_atomic_instruction(mnemonic: &str) -> bool {
    ["ldrex", "strex", "dmb"]
        .iter()
        .any(|atomic| mnemonic.starts_with(atomic))
}

fn binutil(name: &str, arguments: &[&str]) -> String {
    output_of(Command::new(format!("arm-none-eabi-{name}")).args(arguments))
}
