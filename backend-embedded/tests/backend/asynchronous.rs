use std::pin::pin;
use std::task::{Context, Waker};
use std::time::Duration;

use embassy_futures::join::join;
use senet_embedded::DisconnectReason;
use senet_embedded::serial::{Clock as _, LineError, Port};

use crate::line::{Clock, Line};
use crate::serial::{BareWriter, Chip};
use crate::{SECOND, payload};

async fn task(chip: &mut Chip, clock: &Clock) {
    let mut writer = chip.uart.clone();
    loop {
        let host = &mut chip.program.host;
        chip.error = chip
            .driver
            .drive(host, &mut chip.uart, &mut writer, clock)
            .await
            .err();
        chip.polls += 1;
        chip.program.take_events(clock.now());
    }
}

/// Runs both chips' tasks, then drops them wherever they stand.
fn run_for(duration: Duration, line: &mut Line, [client, server]: &mut [Chip; 2]) {
    let (end, clock) = (line.now() + duration, line.clock.clone());
    let mut tasks = pin!(join(task(client, &clock), task(server, &clock)));
    while line.now() < end {
        // More than once, for tasks that merely yield.
        for _ in 0..4 {
            assert!(
                tasks
                    .as_mut()
                    .poll(&mut Context::from_waker(Waker::noop()))
                    .is_pending()
            );
        }
        line.tick();
    }
}

#[test]
fn messages_arrive_whole_and_in_order_over_a_noisy_line() {
    let mut line = Line::new();
    line.noise = 0.0005;
    let mut chips = Chip::pair(&line);
    let peer = chips[0].dial(&line, Port::FAR_END);
    run_for(3 * SECOND, &mut line, &mut chips);

    let messages = chips[0].send_assorted(peer);
    run_for(30 * SECOND, &mut line, &mut chips);
    assert!(chips[0].program.messages == messages);
    assert!(chips.iter().all(|chip| chip.driver.dropped_frames() > 3));
    assert!(chips[0].uart.tx.borrow().flushes >= messages.len());
}

#[test]
fn dropping_the_future_in_mid_frame_damages_nothing() {
    let mut line = Line::new();
    let mut chips = Chip::pair(&line);
    let peer = chips[0].dial(&line, Port::FAR_END);
    run_for(SECOND, &mut line, &mut chips);

    let messages = chips[0].send_assorted(peer);
    for _ in 0..1000 {
        run_for(Duration::from_millis(5), &mut line, &mut chips);
    }
    assert!(chips[0].program.messages == messages);
    assert!(chips.iter().all(|chip| chip.driver.dropped_frames() == 0));
}

#[test]
fn an_idle_connection_stays_up_and_wakes_its_task_seldom() {
    let mut line = Line::new();
    let mut chips = Chip::pair(&line);
    chips[0].dial(&line, Port::FAR_END);
    run_for(30 * SECOND, &mut line, &mut chips);
    assert_eq!(chips[1].program.host.peers().count(), 1);
    assert!(chips[1].polls < 30 * 12, "{} wake-ups", chips[1].polls);
}

#[test]
fn it_reads_while_the_line_takes_no_bytes_and_then_times_out() {
    let mut line = Line::new();
    let mut chips = Chip::pair(&line);
    let peer = chips[0].dial(&line, Port::FAR_END);
    run_for(SECOND, &mut line, &mut chips);

    chips[1].uart.tx.borrow_mut().held = true;
    let messages = chips[0].send_assorted(peer);
    run_for(5 * SECOND, &mut line, &mut chips);
    assert!(chips[1].program.messages.starts_with(&messages[..6]));

    // Or the client's farewell would arrive first.
    chips[0].uart.tx.borrow_mut().held = true;
    run_for(25 * SECOND, &mut line, &mut chips);
    assert_eq!(chips[1].program.disconnected, [DisconnectReason::Timeout]);
}

#[test]
fn endless_noise_starves_neither_other_tasks_nor_the_timers() {
    let mut line = Line::new();
    let mut chips = Chip::pair(&line);
    chips[1].uart.tx.borrow_mut().held = true;
    chips[0].dial(&line, Port::FAR_END);
    for _ in 0..300 {
        chips[0].uart.rx.borrow_mut().arrived = payload(0, 20_000).into();
        run_for(Duration::from_millis(5), &mut line, &mut chips);
        assert!(!chips[0].uart.rx.borrow().arrived.is_empty());
        (0..100).for_each(|_| line.tick());
    }
    assert_eq!(chips[0].program.disconnected, [DisconnectReason::Timeout]);
}

#[test]
fn the_end_of_the_stream_is_reported() {
    let mut line = Line::new();
    let mut chips = Chip::pair(&line);
    chips[0].uart.rx.borrow_mut().read_result = Some(Ok(0));
    run_for(SECOND / 10, &mut line, &mut chips);
    assert_eq!(chips[0].error, Some(LineError::Closed));
}

#[test]
fn the_timers_run_while_a_ticker_keeps_dropping_the_future_of_a_blocked_line() {
    let mut line = Line::new();
    let mut chips = Chip::pair(&line);
    chips[0].uart.tx.borrow_mut().held = true;
    chips[0].dial(&line, Port::FAR_END);
    while line.now().as_millis() < 22_000 {
        run_for(SECOND / 10, &mut line, &mut chips);
    }
    assert_eq!(chips[0].program.disconnected, [DisconnectReason::Timeout]);
}

/// The halves of esp-hal's UART have an error type each.
impl embedded_io_async::Write for BareWriter {
    async fn write(&mut self, bytes: &[u8]) -> Result<usize, Self::Error> {
        embedded_io::Write::write(self, bytes)
    }

    async fn flush(&mut self) -> Result<(), Self::Error> {
        Ok(())
    }
}

#[test]
fn the_halves_may_have_different_errors() {
    let line = Line::new();
    let [mut client, server] = Chip::pair(&line);
    client.dial(&line, Port::FAR_END);
    let (host, mut writer) = (&mut client.program.host, BareWriter(client.uart.clone()));
    let drive = client
        .driver
        .drive(host, &mut client.uart, &mut writer, &line.clock);
    assert_eq!(embassy_futures::block_on(drive), Ok(()));
    assert!(server.uart.readable());
}
