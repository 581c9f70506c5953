//! The Rust that a build script writes.

use senet_std::godot::{Config, ConvertError, List, Session, Target, Variant};
use senet_std::proto::Host;

mod awkward {
    include!(concat!(env!("OUT_DIR"), "/awkward.rs"));
}

use awkward::scenes::type_ as scene;
use awkward::scripts::_3d_type::Call;

#[test]
fn a_scene_can_spawn_itself() {
    let mut host: Host = Host::new(senet_std::Config::new(), 1).unwrap();
    let mut session = Session::server(Config::new(awkward::VERSION));
    awkward::start(&mut session).unwrap();
    for parent in ["A root", "A root/Inner"] {
        let spawner = session
            .node(&format!("{parent}/{}", scene::self_::PATH))
            .unwrap();
        let inner = session
            .spawn(
                &mut host,
                Target::All,
                spawner,
                scene::self_::TYPE,
                "Inner",
                &[],
            )
            .unwrap();
        scene::set_name_of(&mut session, inner, parent).unwrap();
        assert_eq!(
            (
                scene::name_of(&session, inner),
                scene::name_of_two(&session, inner)
            ),
            (Some(parent), None)
        );
    }
}

#[test]
fn a_call_is_checked_against_its_signature() {
    let values = [Variant::Int(1), "a".into(), true.into(), Variant::Nil];
    let parse = |method, count| Call::parse(method, List::new(&values[..count]));
    let call = |ref_| {
        Ok(Some(Call::Move_ {
            type_: 1,
            type__: "a",
            ref_,
        }))
    };
    assert_eq!(parse("move", 2), call(None));
    assert_eq!(parse("move", 3), call(Some(true.into())));
    assert_eq!(
        parse("move", 1),
        Err(ConvertError::WrongCount {
            expected: 2,
            found: 1
        })
    );
    assert_eq!(
        parse("move", 4),
        Err(ConvertError::WrongCount {
            expected: 3,
            found: 4
        })
    );
    assert!(matches!(
        parse("_move", 2),
        Err(ConvertError::WrongType { .. })
    ));
    assert_eq!(parse("other", 0), Ok(None));
}
