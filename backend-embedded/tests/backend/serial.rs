use std::time::Duration;

use embedded_io::ErrorKind;
use senet_embedded::serial::{Encoder, LineError, Port};
use senet_embedded::{Config, Delivery, DisconnectReason, Instant, PeerId, SerialDriver};

use crate::line::{Line, Uart};
use crate::{CONFIG, MTU, Program, SECOND, payload};

pub struct Chip {
    pub program: Program<Port>,
    pub driver: SerialDriver<'static>,
    pub uart: Uart,
    pub polls: usize,
    pub error: Option<LineError<ErrorKind>>,
}

impl Chip {
    /// A client, and a server that echoes.
    pub fn pair(line: &Line) -> [Self; 2] {
        Self::pair_with(CONFIG, line)
    }

    pub fn pair_with(config: Config, line: &Line) -> [Self; 2] {
        [0, 1].map(|end| {
            let mut program = Program::new(config, end as u64);
            program.echoes = end == 1;
            let buffer = vec![0; SerialDriver::buffer_len(MTU)].leak();
            let driver = SerialDriver::new(buffer, &CONFIG).unwrap();
            Self {
                program,
                driver,
                uart: line.ends[end].clone(),
                polls: 0,
                error: None,
            }
        })
    }

    pub fn dial(&mut self, line: &Line, port: Port) -> PeerId {
        self.program.host.connect(line.now(), port, 0).unwrap()
    }

    /// Queues messages of every size up to two fragments and more, and returns them.
    pub fn send_assorted(&mut self, peer: PeerId) -> Vec<Vec<u8>> {
        let messages: Vec<_> = (0..20).map(|index| payload(index, index * 70)).collect();
        for message in &messages {
            self.program
                .host
                .send(peer, 0, Delivery::Reliable, message)
                .unwrap();
        }
        messages
    }

    fn is_due(&self, now: Instant) -> bool {
        let deadline = self.driver.poll_timeout(now, &self.program.host);
        // Deadlines are rounded to the line's ticks.
        self.uart.readable() || deadline.is_some_and(|at| at <= now + Duration::from_millis(1))
    }

    fn poll(&mut self, now: Instant) {
        self.polls += 1;
        self.error = self
            .driver
            .poll(now, &mut self.program.host, &mut self.uart)
            .err();
        self.program.take_events(now);
    }
}

pub fn run_for(duration: Duration, line: &mut Line, chips: &mut [Chip]) {
    let end = line.now() + duration;
    while line.now() < end {
        for chip in &mut *chips {
            if chip.is_due(line.now()) {
                chip.poll(line.now());
            }
        }
        line.tick();
    }
}

#[test]
fn messages_arrive_whole_and_in_order_over_a_noisy_line() {
    let mut line = Line::new();
    line.noise = 0.0005;
    let mut chips = Chip::pair(&line);
    chips[1]
        .uart
        .rx
        .borrow_mut()
        .arrived
        .extend(b"boot loader v1.0\r\n");
    let peer = chips[0].dial(&line, Port::FAR_END);
    run_for(3 * SECOND, &mut line, &mut chips);

    let messages = chips[0].send_assorted(peer);
    run_for(30 * SECOND, &mut line, &mut chips);
    assert!(chips[0].program.messages == messages);
    assert!(chips.iter().all(|chip| chip.driver.dropped_frames() > 3));
}

#[test]
fn a_clean_line_is_kept_busy_and_an_idle_one_lets_the_chip_sleep() {
    let mut line = Line::new();
    let mut chips = Chip::pair(&line);
    let peer = chips[0].dial(&line, Port::FAR_END);
    run_for(SECOND, &mut line, &mut chips);

    // 13,300 bytes each way take 1.15 s at this speed, before any header.
    let messages = chips[0].send_assorted(peer);
    run_for(2 * SECOND, &mut line, &mut chips);
    assert!(chips[0].program.messages == messages);

    chips[1].polls = 0;
    run_for(30 * SECOND, &mut line, &mut chips);
    assert!(chips[1].polls < 30 * 30, "{} polls", chips[1].polls);
    assert_eq!(chips[1].program.disconnected, []);
}

#[test]
fn connections_on_different_ports_share_a_line() {
    let mut line = Line::new();
    let mut chips = Chip::pair(&line);
    let ports = [Port(1), Port(255)];
    for port in ports {
        chips[0].dial(&line, port);
    }
    run_for(SECOND, &mut line, &mut chips);
    let seen: Vec<_> = chips[1]
        .program
        .connected
        .iter()
        .map(|&(_, port)| port)
        .collect();
    assert_eq!(seen, ports);
}

#[test]
fn a_line_that_takes_no_bytes_ends_in_a_timeout() {
    let mut line = Line::new();
    let mut chips = Chip::pair(&line);
    chips[0].uart.tx.borrow_mut().held = true;
    chips[0].dial(&line, Port::FAR_END);
    run_for(25 * SECOND, &mut line, &mut chips);
    assert_eq!(chips[0].program.disconnected, [DisconnectReason::Timeout]);
    assert!(chips[0].polls < 200, "{} polls", chips[0].polls);
}

/// A UART's sending half that cannot say whether it has room, and has an error type of its own.
pub struct BareWriter(pub Uart);

impl embedded_io::ErrorType for BareWriter {
    type Error = std::convert::Infallible;
}

impl embedded_io::Write for BareWriter {
    fn write(&mut self, bytes: &[u8]) -> Result<usize, Self::Error> {
        assert!(bytes.len() <= 32, "this would block for long");
        self.0.tx.borrow_mut().arrived.extend(bytes);
        Ok(bytes.len())
    }

    fn flush(&mut self) -> Result<(), Self::Error> {
        Ok(())
    }
}

#[test]
fn a_writer_without_write_ready_carries_messages() {
    let mut line = Line::new();
    let [mut client, mut server] = Chip::pair(&line);
    let (peer, mut writer) = (
        client.dial(&line, Port::FAR_END),
        BareWriter(client.uart.clone()),
    );
    let mut messages = Vec::new();
    for tick in 0..3000 {
        let now = line.now();
        if tick == 100 {
            messages = client.send_assorted(peer);
        }
        if client.is_due(now) {
            let host = &mut client.program.host;
            client.driver.receive(now, host, &mut client.uart).unwrap();
            client
                .driver
                .transmit_blocking(now, host, &mut writer)
                .unwrap();
            client.program.take_events(now);
        }
        server.poll(now);
        line.tick();
    }
    assert!(client.program.messages == messages);
}

#[test]
fn a_datagram_four_bytes_over_the_mtu_is_answered() {
    let mut line = Line::new();
    let [mut client, server] = Chip::pair(&line);
    client.dial(&line, Port::FAR_END);
    let mut connect = [0; MTU + 4];
    client
        .program
        .host
        .poll_transmit(line.now(), &mut connect)
        .unwrap();
    let mut buffer = [0; Encoder::buffer_len(MTU + 4)];
    let mut encoder = Encoder::new(&mut buffer);
    server
        .uart
        .rx
        .borrow_mut()
        .arrived
        .extend(encoder.encode(Port::FAR_END, &connect).unwrap());
    run_for(SECOND, &mut line, &mut [server]);
    assert!(client.uart.readable());
}

#[test]
fn a_passing_fault_is_reported_and_a_lasting_one_ends_in_a_timeout() {
    let mut line = Line::new();
    let mut chips = Chip::pair(&line);
    chips[0].dial(&line, Port::FAR_END);
    chips[0].uart.rx.borrow_mut().read_result = Some(Err(ErrorKind::InvalidData));
    run_for(SECOND, &mut line, &mut chips);
    assert_eq!(chips[0].error, Some(LineError::Io(ErrorKind::InvalidData)));

    chips[0].uart.rx.borrow_mut().read_result = None;
    run_for(SECOND, &mut line, &mut chips);
    assert_eq!(
        (chips[0].error, chips[0].program.connected.len()),
        (None, 1)
    );

    chips[0].uart.rx.borrow_mut().read_result = Some(Ok(0));
    run_for(25 * SECOND, &mut line, &mut chips);
    assert_eq!(chips[0].error, Some(LineError::Closed));
    assert_eq!(chips[0].program.disconnected, [DisconnectReason::Timeout]);
}

#[test]
fn one_poll_reads_a_bounded_amount_of_noise() {
    let line = Line::new();
    let [mut chip, _] = Chip::pair(&line);
    chip.uart
        .rx
        .borrow_mut()
        .arrived
        .extend(payload(0, 100_000));
    chip.poll(line.now());
    assert!(chip.uart.rx.borrow().arrived.len() > 99_000);
    assert_eq!(
        chip.driver.poll_timeout(line.now(), &chip.program.host),
        Some(line.now())
    );
}

#[test]
fn a_short_buffer_is_refused_with_the_length_needed() {
    let error = SerialDriver::new(&mut [0; MTU], &CONFIG).unwrap_err();
    assert_eq!(error.needed, SerialDriver::buffer_len(MTU));
}
