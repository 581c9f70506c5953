//! Values, both ways.

use std::collections::BTreeMap;

use proptest::prelude::*;
use senet_godot::{
    ConvertError, DecodeError, ElementType, EncodeError, List, NodePath, Type, Value, Variant,
    Version,
};

use crate::{VERSIONS, unhex, vectors};

#[test]
fn every_captured_value_decodes_and_encodes_to_the_same_bytes() {
    for version in VERSIONS {
        for vector in vectors(version)["variants"].as_array().unwrap() {
            let mut captured = unhex(&vector["hex"]);
            let decoded = Variant::decode(version, &captured)
                .map(|variant| (variant.to_bytes(version), Value::from(variant)));
            if vector["value"].as_str().unwrap().contains("objects") {
                assert_eq!(decoded, Err(DecodeError::FullObject));
                continue;
            }
            let (bytes, owned) = decoded.unwrap();
            for offset in vector["ignore_offsets"].as_array().into_iter().flatten() {
                captured[offset.as_u64().unwrap() as usize] = 0;
            }
            assert_eq!(bytes.unwrap(), captured, "{vector}");
            assert_eq!(
                Variant::from(&owned).to_bytes(version).unwrap(),
                captured,
                "{vector}"
            );
            for len in 0..captured.len() {
                assert_eq!(
                    Variant::decode(version, &captured[..len]),
                    Err(DecodeError::Truncated),
                    "{vector}"
                );
            }
        }
    }
}

#[test]
fn odd_input_is_taken_or_refused_as_godot_does() {
    for version in VERSIONS {
        for vector in vectors(version)["variant_decoding"].as_array().unwrap() {
            let input = unhex(&vector["input_hex"]);
            let decoded = Variant::decode(version, &input);
            assert_eq!(decoded.is_ok(), vector["accepted"], "{vector}");
            match (decoded, vector.get("reencoded_hex")) {
                (Ok(value), Some(expected)) => {
                    assert_eq!(value.to_bytes(version).unwrap(), unhex(expected))
                }
                (Ok(value), None) => assert_eq!(value, Variant::Object(5)),
                (Err(_), _) => {}
            }
        }
    }
}

/// A round trip alone would not notice two types or two fields that had changed places.
#[test]
fn captured_values_mean_what_their_scripts_said() {
    let rows = [[1., 4., 7.], [2., 5., 8.], [3., 6., 9.]];
    let four = [1., 2., 3., 4.];
    let int_array = ElementType::Builtin(Type::Int);
    let entry = [(Variant::from("a"), Variant::from(1))];
    let both = [
        ("-2147483649", Variant::Int(-2147483649)),
        ("0.1", Variant::Float(0.1)),
        ("\"é€\"", "é€".into()),
        ("Vector2(1.5", Variant::Vector2([1.5, -2.])),
        ("Vector3(", Variant::Vector3([1., 2., 3.])),
        ("Rect2(", Variant::Rect2([[1., 2.], [3., 4.]])),
        (
            "Transform2D(",
            Variant::Transform2D([[1., 2.], [3., 4.], [5., 6.]]),
        ),
        ("Plane(", Variant::Plane(four)),
        ("Quat", Variant::Quaternion(four)),
        ("AABB(", Variant::Aabb([[1., 2., 3.], [4., 5., 6.]])),
        ("Basis(", Variant::Basis(rows)),
        (
            "(Vector3(1, 2, 3), Vector3(4, 5, 6), Vector3(7, 8, 9), ",
            Variant::Transform3D([rows[0], rows[1], rows[2], [10., 11., 12.]]),
        ),
        ("Color(", Variant::Color([1., 0.5, 0.25, 0.125])),
        (
            "/root/Game:position:x",
            NodePath::new("/root/Game:position:x").into(),
        ),
        ("RID()", Variant::Rid(0)),
        ("{\"a\": 1}", entry[..].into()),
        ("ByteArray([255])", Variant::Bytes(&[255])),
        (
            "Array([1, -1, 2147483647])",
            Variant::Int32Array(List::new(&[1, -1, i32::MAX])),
        ),
        (
            "Array([1.5, 0.1])",
            Variant::Float32Array(List::new(&[1.5, 0.1])),
        ),
        (
            "Array([\"abc\"",
            Variant::StringArray(List::new(&["abc", "abcd", "é"])),
        ),
        (
            "Array([Vector2(",
            Variant::Vector2Array(List::new(&[[1., 2.], [3., 4.]])),
        ),
        (
            "Array([Vector3(",
            Variant::Vector3Array(List::new(&[[1., 2., 3.]])),
        ),
        (
            "Array([Color(",
            Variant::ColorArray(List::new(&[[1., 0.5, 0.25, 0.125]])),
        ),
    ];
    let godot_4 = [
        ("Vector2i(", Variant::Vector2i([1, -2])),
        ("Vector3i(", Variant::Vector3i([1, -2, 3])),
        ("Vector4i(", Variant::Vector4i([1, -2, 3, 4])),
        ("Rect2i(", Variant::Rect2i([[1, 2], [3, 4]])),
        ("Vector4(", Variant::Vector4(four)),
        (
            "Projection(",
            Variant::Projection([0., 4., 8., 12.].map(|base| four.map(|part| base + part))),
        ),
        ("StringName(", Variant::StringName("name")),
        ("rid_from_int64", Variant::Rid(258)),
        ("Callable(", Variant::Callable),
        ("Signal(", Variant::Signal("tree_changed", 0x5_F800_059F)),
        (
            "TYPE_STRING, \"\", null, TYPE_INT",
            Variant::Dictionary(
                ElementType::Builtin(Type::String),
                int_array,
                List::new(&entry),
            ),
        ),
        (
            "Array([1, 2], TYPE_INT",
            Variant::Array(int_array, List::new(&[Variant::Int(1), Variant::Int(2)])),
        ),
        (
            "TYPE_OBJECT",
            Variant::Array(ElementType::Class("EncodedObjectAsID"), List::new(&[])),
        ),
        (
            "Int64Array",
            Variant::Int64Array(List::new(&[1, -1, 1 << 32])),
        ),
        (
            "Float64Array",
            Variant::Float64Array(List::new(&[1.5, 0.1])),
        ),
        (
            "Vector4Array",
            Variant::Vector4Array(List::new(&[[1., 2., 3., 4.]])),
        ),
    ];
    for (version, cases) in [
        (Version::V3, &both[..]),
        (Version::V4, &both),
        (Version::V4, &godot_4),
    ] {
        let vectors = vectors(version);
        for (script, expected) in cases {
            let mut captured = vectors["variants"].as_array().unwrap().iter();
            let vector = captured
                .find(|vector| vector["value"].as_str().unwrap().contains(script))
                .unwrap();
            assert_eq!(
                Variant::decode(version, &unhex(&vector["hex"])),
                Ok(*expected)
            );
        }
    }
}

#[test]
fn a_double_precision_vector_array_is_narrowed() {
    let wide = hex::decode("2300010001000000000000000000f03f0000000000000040").unwrap();
    assert_eq!(
        Variant::decode(Version::V4, &wide),
        Ok(Variant::Vector2Array(List::new(&[[1., 2.]])))
    );
}

fn nested(depth: usize) -> Value {
    (0..depth).fold(Value::Nil, |inner, _| vec![inner].into())
}

#[test]
fn depth_is_limited_both_ways() {
    let deepest = Variant::from(&nested(Variant::MAX_DEPTH))
        .to_bytes(Version::V4)
        .unwrap();
    assert_eq!(
        Variant::decode(Version::V4, &deepest).map(Value::from),
        Ok(nested(Variant::MAX_DEPTH))
    );

    let deeper = [&deepest[..8], &deepest].concat();
    assert_eq!(
        Variant::decode(Version::V4, &deeper),
        Err(DecodeError::TooDeep)
    );
    let written = Variant::from(&nested(Variant::MAX_DEPTH + 1)).to_bytes(Version::V4);
    assert_eq!(written, Err(EncodeError::TooDeep));
}

#[test]
fn the_element_limit_covers_a_whole_value() {
    let nulls = |count: usize| {
        [
            &[28, 0, 0, 0],
            &(count as u32).to_le_bytes()[..],
            &vec![0; 4 * count],
        ]
        .concat()
    };
    assert!(Variant::decode(Version::V4, &nulls(Variant::MAX_ELEMENTS)).is_ok());

    let half = nulls(Variant::MAX_ELEMENTS / 2);
    let two_halves = [&nulls(2)[..8], &half, &half].concat();
    assert_eq!(
        Variant::decode(Version::V4, &two_halves),
        Err(DecodeError::TooManyElements)
    );
}

#[test]
fn what_cannot_be_written_says_why() {
    let too_long = Variant::from("abcde").encode(Version::V4, &mut [0; 15]);
    assert_eq!(too_long, Err(EncodeError::TooLarge { needed: 16 }));
    assert_eq!(
        Variant::from("a\0b").to_bytes(Version::V4),
        Err(EncodeError::Nul)
    );
    assert_eq!(
        Variant::from([1, 2]).to_bytes(Version::V3),
        Err(EncodeError::NotInGodot3(Type::Vector2i))
    );
}

#[test]
fn godot_3_gets_names_as_strings_and_containers_untyped() {
    let typed = Value::Array(
        ElementType::Builtin(Type::StringName),
        vec![Value::StringName("a".into())],
    );
    let bytes = Variant::from(&typed).to_bytes(Version::V3).unwrap();
    assert_eq!(
        Variant::decode(Version::V3, &bytes).map(Value::from),
        Ok(Value::from_iter(["a"]))
    );
}

#[test]
fn values_convert_to_and_from_rust_types() {
    let map = BTreeMap::from([("a".to_owned(), vec![1, 2]), ("b".to_owned(), vec![])]);
    assert_eq!(
        Value::from(map.clone()).to::<BTreeMap<String, Vec<i32>>>(),
        Ok(map)
    );
    assert_eq!(
        Value::from_iter([Some(1.5), None]).to(),
        Ok(vec![Some(1.5), None])
    );
    assert_eq!(Value::from(vec![7u8]).to(), Ok(vec![7u8]));
    assert_eq!(Value::from(3).to(), Ok(3.0f32));

    assert_eq!(
        Value::from(256).to::<u8>(),
        Err(ConvertError::OutOfRange(256))
    );
    assert_eq!(
        Value::from("x").to::<bool>().unwrap_err().to_string(),
        "expected a bool, found String"
    );
    let pair = [Variant::Nil; 2];
    assert_eq!(
        List::new(&pair).to::<(bool,)>(),
        Err(ConvertError::WrongCount {
            expected: 1,
            found: 2
        })
    );
}

#[test]
fn a_node_path_is_escaped_for_debugging() {
    assert_eq!(
        format!("{:?}", NodePath::new("/a\x1b/b:c/d")),
        r#"^"/a\u{1b}/b:c/d""#
    );
}

fn any_value() -> impl Strategy<Value = Value> {
    let text = || "[^\0]{0,9}";
    let leaf = prop_oneof![
        any::<Option<bool>>().prop_map(Value::from),
        any::<i64>().prop_map(Value::from),
        any::<f64>().prop_map(Value::from),
        any::<[f32; 3]>().prop_map(Value::from),
        any::<Vec<u8>>().prop_map(Value::from),
        text().prop_map(Value::from),
        prop::collection::vec(text(), 0..4).prop_map(Value::from),
        "/?([a-c]{1,5}(/[a-c.]{1,5}){0,2})?(:[a-c/]{1,5}){0,2}".prop_map(Value::NodePath),
    ];
    leaf.prop_recursive(4, 32, 5, |inner| {
        prop_oneof![
            prop::collection::vec(inner.clone(), 0..5).prop_map(Value::from),
            prop::collection::vec((inner.clone(), inner), 0..5).prop_map(Value::from_iter),
        ]
    })
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: prop::test_runner::RngSeed::Fixed(7), ..ProptestConfig::default() })]

    #[test]
    fn any_value_survives_the_wire(value in any_value()) {
        for version in VERSIONS {
            let bytes = Variant::from(&value).to_bytes(version).unwrap();
            prop_assert_eq!(Variant::decode(version, &bytes).map(Value::from), Ok(value.clone()));
        }
    }
}
