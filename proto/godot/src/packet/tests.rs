use std::vec::Vec;

use serde_json::Value as Json;

use super::*;

fn collect_messages<'a>(json: &'a Json, messages: &mut Vec<&'a Json>) {
    match json {
        Json::Object(fields) if fields.contains_key("dir") && fields.contains_key("hex") => {
            messages.push(json)
        }
        Json::Object(fields) => fields
            .values()
            .for_each(|field| collect_messages(field, messages)),
        Json::Array(items) => items
            .iter()
            .for_each(|item| collect_messages(item, messages)),
        _ => {}
    }
}

fn rewrite(version: Version, channel: u8, captured: &[u8]) -> Vec<u8> {
    let mut buffer = [0; 256];
    let mut writer = Writer::new(&mut buffer);
    match Packet::parse(version, channel, captured).unwrap() {
        Packet::Data(envelope, message) => {
            envelope.emit(&mut writer);
            match Message::parse(version, message).unwrap() {
                #[cfg(feature = "alloc")]
                Message::Replication(bytes) => {
                    let update = crate::replication::wire::Update::parse(bytes).unwrap();
                    writer.bytes(&update.to_bytes().unwrap());
                }
                message => message.emit(version, &mut writer).unwrap(),
            }
        }
        packet => packet.emit(version, &mut writer),
    }
    let len = writer.finish().unwrap();
    buffer[..len].to_vec()
}

#[test]
fn every_captured_packet_parses_and_is_written_back_the_same() {
    for (version, vectors, count) in [
        (
            Version::V3,
            include_str!("../../tests/godot/vectors/godot3.json"),
            54,
        ),
        (
            Version::V4,
            include_str!("../../tests/godot/vectors/godot4.json"),
            113,
        ),
    ] {
        let vectors = serde_json::from_str(vectors).unwrap();
        let mut messages = Vec::new();
        collect_messages(&vectors, &mut messages);
        assert_eq!(messages.len(), count);
        for message in messages {
            let captured = hex::decode(message["hex"].as_str().unwrap()).unwrap();
            let channel = message["channel"].as_u64().unwrap() as u8;
            assert_eq!(rewrite(version, channel, &captured), captured, "{message}");
        }
    }
}
