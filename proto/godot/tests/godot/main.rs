//! The Godot module against bytes captured from Godot, and against itself.

mod backlog;
mod calls;
mod game;
mod hosts;
mod membership;
mod relay;
mod replication;
mod scenes;
mod transcripts;
mod variants;

use senet_godot::Version;

const VERSIONS: [Version; 2] = [Version::V3, Version::V4];

fn vectors(version: Version) -> serde_json::Value {
    let text = match version {
        Version::V3 => include_str!("vectors/godot3.json"),
        _ => include_str!("vectors/godot4.json"),
    };
    serde_json::from_str(text).unwrap()
}

fn unhex(field: &serde_json::Value) -> Vec<u8> {
    hex::decode(field.as_str().unwrap()).unwrap()
}
