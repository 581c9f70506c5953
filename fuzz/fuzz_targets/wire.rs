//! Any bytes as a datagram: nothing panics, and what was read is written back to the same effect.

#![no_main]

use libfuzzer_sys::fuzz_target;
use senet_proto::wire::extension::{AckSummary, Offer};
use senet_proto::wire::{Body, Carrier, Commands, Dialect, Header, Writer};

fuzz_target!(|datagram: &[u8]| {
    let _ = Dialect::of_connect(datagram);
    for dialect in [Dialect::Stock, Dialect::CSharp] {
        check_datagram(datagram, dialect);
    }
});

fn check_datagram(datagram: &[u8], dialect: Dialect) {
    let Ok((header, rest)) = Header::parse(datagram, dialect) else {
        return;
    };
    assert_eq!(Header::slot_of(datagram), Some(header.slot));

    let mut buffer = vec![0; datagram.len()];
    let mut writer = Writer::new(&mut buffer);
    header.emit(dialect, &mut writer).unwrap();
    for command in Commands::new(rest).flatten() {
        command
            .emit(&mut writer)
            .expect("a command takes no more room than it came in");
        check_body(command.body);
    }

    let (header_again, rest_again) = Header::parse(writer.written(), dialect).unwrap();
    assert_eq!(header_again, header);
    assert!(Commands::new(rest_again).eq(Commands::new(rest).filter(Result::is_ok)));
}

fn check_body(body: Body<'_>) {
    match body {
        Body::Data(Carrier::Fragment(part) | Carrier::UnreliableFragment(part), payload)
            if part.is_consistent(payload.len()) =>
        {
            assert!(u64::from(part.offset) + payload.len() as u64 <= u64::from(part.total));
        }
        Body::Extension(extension) => {
            if let Ok((_, ranges)) = AckSummary::parse(extension.body) {
                assert!(ranges.count() < extension.body.len());
            }
            if let Ok(Some(offer)) = Offer::parse(extension.body) {
                check_offer(offer);
            }
        }
        _ => {}
    }
}

fn check_offer(offer: Offer) {
    let mut buffer = [0; 256];
    let mut writer = Writer::new(&mut buffer);
    offer.emit(&mut writer).unwrap();
    let command = Commands::new(writer.written()).next().unwrap().unwrap();
    let Body::Extension(extension) = command.body else {
        panic!("an offer became {command:?}")
    };
    assert_eq!(Offer::parse(extension.body), Ok(Some(offer)));
}
