//! `senet bridge`, with the test as the chip.

use std::fs::File;
use std::io::{Read, Write};
use std::net::{SocketAddr, TcpListener, TcpStream, UdpSocket};

use rustix::pty::{self, OpenptFlags};
use senet_embedded::serial::{Decoder, Encoder, Port};

use crate::support::{PATIENCE, Senet, Signal, run, socket};

fn write_frame(line: &mut impl Write, port: Port, datagram: &[u8]) {
    let mut buffer = [0; Encoder::buffer_len(4096)];
    line.write_all(Encoder::new(&mut buffer).encode(port, datagram).unwrap())
        .unwrap();
}

fn read_frame(line: &mut impl Read) -> (Port, Vec<u8>) {
    let mut buffer = [0; Decoder::buffer_len(4096)];
    let mut decoder = Decoder::new(&mut buffer);
    loop {
        let mut byte = [0];
        line.read_exact(&mut byte).unwrap();
        if let Some(frame) = decoder.handle_byte(byte[0]) {
            return frame
                .map(|(port, datagram)| (port, datagram.to_vec()))
                .unwrap();
        }
    }
}

fn receive(socket: &UdpSocket) -> (Vec<u8>, SocketAddr) {
    let mut buffer = [0; 4096];
    let (len, from) = socket.recv_from(&mut buffer).unwrap();
    (buffer[..len].to_vec(), from)
}

fn over_tcp(flags: &str) -> (Senet, SocketAddr, TcpStream) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let bridge = Senet::start(&format!(
        "bridge --json --tcp {} {flags}",
        listener.local_addr().unwrap()
    ));
    let address = bridge.event("listening")["address"]
        .as_str()
        .unwrap()
        .parse()
        .unwrap();
    let (line, _) = listener.accept().unwrap();
    line.set_read_timeout(Some(PATIENCE)).unwrap();
    (bridge, address, line)
}

#[test]
fn every_byte_value_crosses_a_terminal_device_and_each_client_gets_its_own_answers() {
    let master = pty::openpt(OpenptFlags::RDWR | OpenptFlags::NOCTTY).unwrap();
    pty::unlockpt(&master).unwrap();
    let device = pty::ptsname(&master, []).unwrap().into_string().unwrap();
    let (_bridge, address) = Senet::listening(&format!("bridge --serial {device} --baud 9600"));
    let mut line = File::from(master);

    let clients = [
        (socket().0, (0..=255).cycle().take(4096).collect()),
        (socket().0, vec![]),
    ];
    let ports = clients.each_ref().map(|(client, datagram)| {
        client.send_to(datagram, address).unwrap();
        let (port, received) = read_frame(&mut line);
        assert_eq!(&received, datagram);
        port
    });
    for ((client, datagram), port) in clients.iter().zip(ports) {
        write_frame(&mut line, port, datagram);
        assert_eq!(receive(client), (datagram.clone(), address));
    }
}

#[test]
fn the_chip_reaches_the_server_and_strangers_do_not_reach_the_chip() {
    let ((server, to), (stranger, _)) = (socket(), socket());
    let (_bridge, address, mut line) = over_tcp(&format!("--to {to}"));
    write_frame(&mut line, Port::FAR_END, b"hello");
    assert_eq!(receive(&server), (b"hello".to_vec(), address));

    stranger.send_to(b"psst", address).unwrap();
    server.send_to(b"welcome", address).unwrap();
    assert_eq!(read_frame(&mut line), (Port::FAR_END, b"welcome".to_vec()));
}

#[test]
fn what_cannot_be_passed_on_is_counted() {
    let (bridge, address, mut line) = over_tcp("--bind 127.0.0.1:0");
    let (client, _) = socket();
    client.send_to(&[1; 4097], address).unwrap();
    client.send_to(b"fits", address).unwrap();
    let (port, datagram) = read_frame(&mut line);
    assert_eq!(datagram, b"fits");

    line.write_all(b"boot loader v1.0\r\n").unwrap();
    write_frame(&mut line, Port::FAR_END, b"nowhere");
    write_frame(&mut line, port, b"intact");
    assert_eq!(receive(&client).0, b"intact");

    let summary = bridge.stop(Signal::INT).success().objects().remove(0);
    assert_eq!(
        (&summary["damaged"], &summary["unroutable"]),
        (&1.into(), &2.into())
    );
}

#[test]
fn a_line_that_is_missing_or_closes_is_a_failure() {
    run("bridge --bind 127.0.0.1:0 --serial /no/such/device", b"").failure("plug the device in");
    run("bridge --bind 127.0.0.1:0 --serial /dev/null", b"").failure("a serial device");
    let (bridge, _, line) = over_tcp("--bind 127.0.0.1:0");
    drop(line);
    bridge.finish().failure("was closed");
}

#[test]
fn wrong_usage_names_the_fix() {
    for (args, words) in [
        ("bridge", "--serial"),
        ("bridge --serial a --tcp 127.0.0.1:1", "cannot be used with"),
        ("bridge --serial a --baud 0", "--baud"),
        (
            "bridge --serial a --bind 127.0.0.1:0 --to [::1]:1",
            "IP version",
        ),
    ] {
        run(args, b"").wrong_usage(words);
    }
}
