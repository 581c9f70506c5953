//! The scenes that the vectors were captured with.

use senet_godot::{Property, Rpc, Scene, Script, Spawner, Synchronizer, Transfer, Variant};

pub static GAME_3: &Script = &Script::new([
    Rpc::any_peer("hello"),
    Rpc::any_peer("pos"),
    Rpc::authority("on_puppet"),
    Rpc::master("on_master"),
    Rpc::any_peer("everyone").with_call_local(),
    Rpc::disabled("not_rpc"),
    Rpc::any_peer("hp").as_property(),
]);

pub static LEAF: &Script = &Script::new([Rpc::any_peer("ping")]);

pub static GAME_4: &Script = &Script::new([
    Rpc::any_peer("hello"),
    Rpc::any_peer("pos").with_transfer(Transfer::UNRELIABLE),
    Rpc::any_peer("ordered").with_transfer(Transfer::UNRELIABLE_ORDERED),
    Rpc::any_peer("chan3").with_transfer(Transfer::RELIABLE.with_channel(3)),
    Rpc::any_peer("many"),
    Rpc::any_peer("one"),
    Rpc::any_peer("everyone").with_call_local(),
    Rpc::authority("by_authority"),
]);

pub static BASE: &Script = &Script::new([Rpc::any_peer("m_base")]);

pub static ORDER: &Script = &Script::new([
    Rpc::any_peer("zeta"),
    Rpc::any_peer("a2"),
    Rpc::any_peer("a10"),
    Rpc::any_peer("_under"),
    Rpc::any_peer("Upper"),
    Rpc::any_peer("m_base"),
    Rpc::any_peer("native_cfg").with_node_config(),
]);

pub static UNIT: Scene = Scene::new(&[Synchronizer::new(
    "Sync",
    &[
        Property::always("pos"),
        Property::on_change("hp"),
        Property::on_change("label").without_spawn(),
    ],
)])
.with_script(BASE);

pub static UNITS: Spawner = Spawner::new(&[&UNIT]).with_function(|_| Some(&UNIT));

pub fn unit_values(hp: i64) -> [(&'static str, Variant<'static>); 3] {
    [
        ("pos", [1.0, 2.0].into()),
        ("hp", hp.into()),
        ("label", "a".into()),
    ]
}
