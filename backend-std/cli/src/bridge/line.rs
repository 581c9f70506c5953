//! The serial side: a device, or a TCP connection that stands for one.

use std::io::{ErrorKind, Read, Write};
use std::net::TcpStream;
use std::path::{Path, PathBuf};

use anyhow::{Result, anyhow};
use clap::ArgGroup;
use serial2::SerialPort;

use crate::address::Address;

#[derive(clap::Args)]
#[group(skip)]
#[command(group = ArgGroup::new("line").required(true).args(["serial", "tcp"]))]
pub struct Args {
    /// The serial device, such as /dev/ttyACM0 or COM3
    #[arg(long, value_name = "PATH")]
    serial: Option<PathBuf>,
    /// Its speed, with 8 data bits, no parity, 1 stop bit and no flow control
    #[arg(
        long,
        value_name = "N",
        default_value_t = 115_200,
        conflicts_with = "tcp"
    )]
    #[arg(value_parser = clap::value_parser!(u32).range(1..))]
    baud: u32,
    /// A serial line behind a TCP server, such as QEMU or ser2net
    #[arg(long, value_name = "ADDR", value_parser = Address::remote)]
    tcp: Option<Address>,
}

/// An open line's two directions.
pub struct Line {
    pub reader: Box<dyn Read + Send>,
    pub writer: Box<dyn Write + Send>,
}

impl Args {
    pub fn open(&self) -> Result<Line> {
        match (&self.serial, &self.tcp) {
            (Some(path), _) => open_device(path, self.baud),
            (None, Some(address)) => connect(address),
            (None, None) => unreachable!("clap requires one of them"),
        }
    }
}

fn open_device(path: &Path, baud: u32) -> Result<Line> {
    let port = SerialPort::open(path, baud).map_err(|error| {
        let fix = match error.kind() {
            ErrorKind::NotFound => "plug the device in, and check its name",
            ErrorKind::PermissionDenied => "join the group that owns it, which is often dialout",
            _ => "check that it is a serial device, and that it can run at that --baud",
        };
        anyhow!("cannot open {}: {error}; {fix}", path.display())
    })?;
    Ok(Line {
        reader: Box::new(port.try_clone()?),
        writer: Box::new(port),
    })
}

fn connect(address: &Address) -> Result<Line> {
    let stream = TcpStream::connect(&address.resolve()?[..]).map_err(|error| {
        anyhow!("cannot connect to {address}: {error}; start that server first")
    })?;
    stream.set_nodelay(true)?;
    Ok(Line {
        reader: Box::new(stream.try_clone()?),
        writer: Box::new(stream),
    })
}
