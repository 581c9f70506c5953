//! The serial driver on embedded-io-async, for any executor.

use core::time::Duration;

use embassy_futures::select::{Either, select};
use embassy_futures::yield_now;
use embedded_io_async::{Read, Write};
use senet_proto::Host;

use super::{CHUNK, Encoder, LineError, Port, Receiver, SerialDriver, progress};
use crate::Clock;
use crate::stall::{Stall, sleep};

/// How long the line may take no bytes before the timers and the program get a turn.
const STALL: Duration = Duration::from_secs(1);

/// What a dropped future leaves for the next one to finish.
#[derive(Debug, Default)]
pub(super) struct Interrupted {
    owes_timers: bool,
    owes_flush: bool,
    stall: Stall,
}

impl SerialDriver<'_> {
    /// Waits until a frame has arrived, a frame has been written or a timer has run. Call it in a
    /// loop, taking the host's events in between. It reads while it writes.
    ///
    /// Dropping the future loses nothing, provided that the same is true of `reader` and `writer`,
    /// as it is of a buffered UART. The driver itself drops a waiting read whenever it returns, but
    /// a write only after an error, or when the line has stood still for a second.
    pub async fn drive<R: Read, W: Write>(
        &mut self,
        host: &mut Host<'_, Port>,
        reader: &mut R,
        writer: &mut W,
        clock: &impl Clock,
    ) -> Result<(), LineError<R::Error, W::Error>> {
        if core::mem::replace(&mut self.interrupted.owes_timers, true) {
            self.run_timers(host, clock);
        }
        // A line that is always ready must not keep the executor's other tasks from running.
        yield_now().await;
        let Self {
            receiver,
            sender,
            more_input,
            interrupted,
            ..
        } = self;
        let result = if interrupted.owes_flush || sender.refill(clock.now(), host) {
            let keep_reading = async {
                loop {
                    read_frame(receiver, host, reader, clock).await?;
                    *more_input = true;
                    yield_now().await;
                }
            };
            let write = write_frame(&mut sender.encoder, interrupted, writer, clock);
            let (Either::First(result) | Either::Second(result)) =
                select(keep_reading, write).await;
            result
        } else {
            let timer = sleep(clock, host.poll_timeout());
            match select(read_frame(receiver, host, reader, clock), timer).await {
                Either::First(result) => result.inspect(|()| *more_input = true),
                Either::Second(()) => Ok(()),
            }
        };
        self.interrupted.owes_timers = false;
        self.run_timers(host, clock);
        result
    }

    fn run_timers(&mut self, host: &mut Host<'_, Port>, clock: &impl Clock) {
        if self
            .backlog
            .timers_may_run(core::mem::take(&mut self.more_input))
        {
            host.handle_timeout(clock.now());
        }
    }
}

/// Reads to the end of a frame, or through as much noise as a frame is long.
async fn read_frame<R: Read, W>(
    receiver: &mut Receiver<'_>,
    host: &mut Host<'_, Port>,
    reader: &mut R,
    clock: &impl Clock,
) -> Result<(), LineError<R::Error, W>> {
    let mut chunk = [0; CHUNK];
    let mut budget = Encoder::buffer_len(host.config().mtu);
    while budget > 0 {
        let len = progress(reader.read(&mut chunk).await, LineError::Io)?;
        if receiver.handle_bytes(clock.now(), host, &chunk[..len]) {
            break;
        }
        budget = budget.saturating_sub(len);
    }
    Ok(())
}

/// Writes and flushes the rest of the frame, or as much as it can before the line stalls.
async fn write_frame<R, W: Write>(
    encoder: &mut Encoder<'_>,
    Interrupted {
        owes_flush, stall, ..
    }: &mut Interrupted,
    writer: &mut W,
    clock: &impl Clock,
) -> Result<(), LineError<R, W::Error>> {
    *owes_flush = true;
    while let Some(chunk) = encoder.unsent().chunks(CHUNK).next() {
        let Some(written) = stall.limit(clock, STALL, writer.write(chunk)).await else {
            return Ok(());
        };
        encoder.consume(progress(written, LineError::Write)?);
    }
    let flushed = stall.limit(clock, STALL, writer.flush()).await;
    *owes_flush = flushed.is_none();
    flushed.unwrap_or(Ok(())).map_err(LineError::Write)
}
