//! The serial driver on embedded-io-async, for any executor.

use core::future::pending;
use core::time::Duration;

use embassy_futures::select::{Either, select};
use embassy_futures::yield_now;
use embedded_io_async::{Read, Write};
use senet_proto::{Host, Instant};

use super::{CHUNK, Encoder, LineError, Port, Receiver, SerialDriver, progress};

/// How long one write may wait before the timers and the program get a turn.
const STALL: Duration = Duration::from_secs(1);

/// The executor's clock and timer.
pub trait Clock {
    /// The time on a clock that never goes back.
    fn now(&self) -> Instant;

    /// Completes once `deadline` has come; at once if it has passed.
    fn sleep_until(&self, deadline: Instant) -> impl Future<Output = ()>;
}

impl SerialDriver<'_> {
    /// Waits until a frame has arrived, a frame has been written or a timer has run. Call it in a
    /// loop, taking the host's events in between. It reads while it writes.
    ///
    /// Dropping the future loses nothing, provided that the same is true of `reader` and `writer`,
    /// as it is of a buffered UART. The driver itself drops a waiting read whenever it returns, but
    /// a write only after an error, or when the line has stood still for a second.
    pub async fn drive<R, W>(
        &mut self,
        host: &mut Host<'_, Port>,
        reader: &mut R,
        writer: &mut W,
        clock: &impl Clock,
    ) -> Result<(), LineError<R::Error>>
    where
        R: Read,
        W: Write<Error = R::Error>,
    {
        // A line that is always ready must not keep the executor's other tasks from running.
        yield_now().await;
        let Self {
            receiver, sender, ..
        } = self;
        let mut found_input = false;
        let result = if sender.refill(clock.now(), host) {
            let keep_reading = async {
                loop {
                    read_frame(receiver, host, reader, clock).await?;
                    found_input = true;
                    yield_now().await;
                }
            };
            let (Either::First(result) | Either::Second(result)) = select(
                keep_reading,
                write_frame(&mut sender.encoder, writer, clock),
            )
            .await;
            result
        } else {
            let timer = sleep(clock, host.poll_timeout());
            match select(read_frame(receiver, host, reader, clock), timer).await {
                Either::First(result) => result.inspect(|()| found_input = true),
                Either::Second(()) => Ok(()),
            }
        };
        if self.backlog.timers_may_run(found_input) {
            host.handle_timeout(clock.now());
        }
        result
    }
}

/// Reads to the end of a frame, or through as much noise as a frame is long.
async fn read_frame<R: Read>(
    receiver: &mut Receiver<'_>,
    host: &mut Host<'_, Port>,
    reader: &mut R,
    clock: &impl Clock,
) -> Result<(), LineError<R::Error>> {
    let mut chunk = [0; CHUNK];
    let mut budget = Encoder::buffer_len(host.config().mtu);
    while budget > 0 {
        let len = progress(reader.read(&mut chunk).await)?;
        if receiver.handle_bytes(clock.now(), host, &chunk[..len]) {
            break;
        }
        budget = budget.saturating_sub(len);
    }
    Ok(())
}

/// Writes and flushes the rest of the frame, or as much as it can before the line stalls.
async fn write_frame<W: Write>(
    encoder: &mut Encoder<'_>,
    writer: &mut W,
    clock: &impl Clock,
) -> Result<(), LineError<W::Error>> {
    while let Some(chunk) = encoder.unsent().chunks(CHUNK).next() {
        let Some(written) = unless_stalled(clock, writer.write(chunk)).await else {
            return Ok(());
        };
        encoder.consume(progress(written)?);
    }
    let flushed = unless_stalled(clock, writer.flush()).await;
    flushed.unwrap_or(Ok(())).map_err(LineError::Io)
}

async fn unless_stalled<T>(clock: &impl Clock, work: impl Future<Output = T>) -> Option<T> {
    match select(work, clock.sleep_until(clock.now() + STALL)).await {
        Either::First(output) => Some(output),
        Either::Second(()) => None,
    }
}

async fn sleep(clock: &impl Clock, deadline: Option<Instant>) {
    match deadline {
        Some(deadline) => clock.sleep_until(deadline).await,
        None => pending().await,
    }
}
