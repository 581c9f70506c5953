//! A host on a byte stream, such as a UART or USB serial.
//!
//! [`SerialDriver`] is all that a chip needs. [`Encoder`] and [`Decoder`] are its framing, for
//! programs such as `senet bridge` that pass datagrams on.

#[cfg(feature = "serial-async")]
mod asynchronous;
mod frame;

use embedded_io::{Read, ReadReady, Write, WriteReady};
use senet_proto::{Address, Config, Host, Instant, PackedAddress};

pub use self::frame::{Decoder, Encoder, FrameError};
use crate::backlog::Backlog;
use crate::retry::Retry;
pub use crate::{BufferTooSmall, Clock};

/// The most bytes in one read, or in one write that may wait.
const CHUNK: usize = 32;

/// A peer's address on a serial line, which lets several connections share it.
///
/// Both directions of a connection use the same number. A bridge gives one to each UDP client.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub struct Port(pub u8);

impl Port {
    /// The port to dial: the chip at the other end, or the server that a bridge leads to.
    pub const FAR_END: Self = Self(0);
}

impl Address for Port {
    fn pack(self) -> PackedAddress {
        u32::from(self.0).pack()
    }

    fn unpack(packed: PackedAddress) -> Self {
        Self(u32::unpack(packed) as u8)
    }
}

/// What the byte stream reported. The driver stays usable, so after a passing fault, such as a
/// UART's overrun or parity error, just go on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[non_exhaustive]
pub enum LineError<E, W = E> {
    /// Reading or writing failed.
    #[error("the serial line failed")]
    Io(#[source] E),
    /// The writer given to `drive` failed. It may have an error type of its own.
    #[error("writing to the serial line failed")]
    Write(#[source] W),
    /// The stream has ended, or takes no more bytes.
    #[error("the serial line is closed")]
    Closed,
}

/// Drives a [`Host`] on a byte stream.
///
/// The next datagram is taken from the host only once the last has been written, so none grows
/// stale in a queue on a slow line.
#[derive(Debug)]
pub struct SerialDriver<'b> {
    receiver: Receiver<'b>,
    sender: Sender<'b>,
    backlog: Backlog,
    more_input: bool,
    retry: Retry,
    #[cfg(feature = "serial-async")]
    interrupted: asynchronous::Interrupted,
}

impl<'b> SerialDriver<'b> {
    /// The buffer that a host with this MTU needs: one frame each way.
    pub const fn buffer_len(mtu: usize) -> usize {
        Decoder::buffer_len(mtu) + Encoder::buffer_len(mtu)
    }

    /// A driver for a host with this `config`, that keeps its frames in `buffer`.
    pub fn new(buffer: &'b mut [u8], config: &Config) -> Result<Self, BufferTooSmall> {
        let needed = Self::buffer_len(config.mtu);
        if buffer.len() < needed {
            return Err(BufferTooSmall { needed });
        }
        let (outgoing, incoming) = buffer.split_at_mut(Encoder::buffer_len(config.mtu));
        Ok(Self {
            receiver: Receiver {
                decoder: Decoder::new(incoming),
                dropped_frames: 0,
            },
            sender: Sender {
                encoder: Encoder::new(outgoing),
                mtu: config.mtu,
            },
            backlog: Backlog::default(),
            more_input: false,
            retry: Retry::default(),
            #[cfg(feature = "serial-async")]
            interrupted: asynchronous::Interrupted::default(),
        })
    }

    /// Reads up to the end of the next frame, runs the timers, and writes what the line has room
    /// for. Never blocks, and so never calls `flush`.
    pub fn poll<L>(
        &mut self,
        now: Instant,
        host: &mut Host<'_, Port>,
        line: &mut L,
    ) -> Result<(), LineError<L::Error>>
    where
        L: Read + ReadReady + Write + WriteReady,
    {
        let read = self.receive(now, host, line);
        self.transmit(now, host, line).and(read)
    }

    /// The first half of [`poll`](Self::poll), for a UART that is split in two: reads up to the end of
    /// the next frame, and runs the timers.
    pub fn receive<R: Read + ReadReady>(
        &mut self,
        now: Instant,
        host: &mut Host<'_, Port>,
        reader: &mut R,
    ) -> Result<(), LineError<R::Error>> {
        // A line that cannot be read must not stop the timers, or no peer would ever time out.
        let read = self.read(now, host, reader);
        self.more_input = matches!(read, Ok(true));
        if self.backlog.timers_may_run(self.more_input) {
            host.handle_timeout(now);
        }
        read.map(drop)
    }

    /// The second half of [`poll`](Self::poll): writes what the line has room for.
    pub fn transmit<W: Write + WriteReady>(
        &mut self,
        now: Instant,
        host: &mut Host<'_, Port>,
        writer: &mut W,
    ) -> Result<(), LineError<W::Error>> {
        while self.sender.refill(now, host) {
            self.retry.on_full(now);
            if !writer.write_ready().map_err(LineError::Io)? {
                break;
            }
            self.write(now, writer, usize::MAX)?;
        }
        Ok(())
    }

    /// As [`transmit`](Self::transmit), for a writer that cannot say whether it has room. It writes
    /// once, at most 32 bytes, and so blocks no longer than those take.
    pub fn transmit_blocking<W: Write>(
        &mut self,
        now: Instant,
        host: &mut Host<'_, Port>,
        writer: &mut W,
    ) -> Result<(), LineError<W::Error>> {
        match self.sender.refill(now, host) {
            true => self.write(now, writer, CHUNK),
            false => Ok(()),
        }
    }

    fn write<W: Write>(
        &mut self,
        now: Instant,
        writer: &mut W,
        most: usize,
    ) -> Result<(), LineError<W::Error>> {
        let unsent = self.sender.encoder.unsent();
        let written = progress(
            writer.write(&unsent[..most.min(unsent.len())]),
            LineError::Io,
        )
        .inspect_err(|_| self.retry.on_full(now))?;
        self.sender.encoder.consume(written);
        self.retry.on_room();
        Ok(())
    }

    /// When to poll next, unless the line becomes readable or writable first. Ask after the
    /// program has taken its events and sent its messages.
    pub fn poll_timeout(&self, now: Instant, host: &Host<'_, Port>) -> Option<Instant> {
        if self.more_input {
            Some(now)
        } else if self.sender.encoder.unsent().is_empty() {
            host.poll_timeout()
        } else {
            self.retry.deadline(host).or(Some(now))
        }
    }

    /// How many frames arrived damaged or too long. Wraps around.
    pub fn dropped_frames(&self) -> u32 {
        self.receiver.dropped_frames
    }

    /// Returns whether it stopped before the line ran dry.
    fn read<L: Read + ReadReady>(
        &mut self,
        now: Instant,
        host: &mut Host<'_, Port>,
        line: &mut L,
    ) -> Result<bool, LineError<L::Error>> {
        let mut chunk = [0; CHUNK];
        let mut budget = Encoder::buffer_len(self.sender.mtu);
        while line.read_ready().map_err(LineError::Io)? {
            let len = progress(line.read(&mut chunk), LineError::Io)?;
            budget = budget.saturating_sub(len);
            if self.receiver.handle_bytes(now, host, &chunk[..len]) || budget == 0 {
                return Ok(true);
            }
        }
        Ok(false)
    }
}

#[derive(Debug)]
struct Receiver<'b> {
    decoder: Decoder<'b>,
    dropped_frames: u32,
}

impl Receiver<'_> {
    /// Returns whether the host got a datagram.
    fn handle_bytes(&mut self, now: Instant, host: &mut Host<'_, Port>, bytes: &[u8]) -> bool {
        let mut delivered = false;
        for &byte in bytes {
            match self.decoder.handle_byte(byte) {
                Some(Ok((port, datagram))) => {
                    host.handle_datagram(now, port, datagram);
                    delivered = true;
                }
                Some(Err(error)) => {
                    debug!("dropped serial input: {}", error);
                    self.dropped_frames = self.dropped_frames.wrapping_add(1);
                }
                None => {}
            }
        }
        delivered
    }
}

#[derive(Debug)]
struct Sender<'b> {
    encoder: Encoder<'b>,
    mtu: usize,
}

impl Sender<'_> {
    /// Frames the host's next datagram if the last is out. Returns whether there are bytes to write.
    fn refill(&mut self, now: Instant, host: &mut Host<'_, Port>) -> bool {
        if self.encoder.unsent().is_empty() {
            self.encoder.load(self.mtu, |outbox| {
                let transmit = host.poll_transmit(now, outbox)?;
                Some((transmit.route.remote, transmit.bytes.len()))
            });
        }
        !self.encoder.unsent().is_empty()
    }
}

/// The length of a read or write, of which zero means that the stream is over.
fn progress<T, E, W>(
    result: Result<usize, T>,
    failure: fn(T) -> LineError<E, W>,
) -> Result<usize, LineError<E, W>> {
    match result {
        Ok(0) => Err(LineError::Closed),
        other => other.map_err(failure),
    }
}
