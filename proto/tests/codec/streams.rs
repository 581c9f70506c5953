use proptest::prelude::*;
use senet_proto::codec::{DecodeError, EncodeError, Reader, Writer};

fn fields() -> impl Strategy<Value = Vec<(u64, u32)>> {
    let field =
        (any::<u64>(), 0..=64u32).prop_map(|(bits, count)| (bits.unbounded_shr(64 - count), count));
    prop::collection::vec(field, 0..20)
}

/// The wire format, one bit at a time.
fn model(fields: &[(u64, u32)]) -> Vec<u8> {
    let bits = fields
        .iter()
        .flat_map(|&(value, count)| (0..count).map(move |bit| (value >> bit) as u8 & 1));
    let bits: Vec<u8> = bits.collect();
    bits.chunks(8)
        .map(|byte| byte.iter().rfold(0, |high, bit| high << 1 | bit))
        .collect()
}

fn write_all(writer: &mut Writer<'_>, fields: &[(u64, u32)]) -> Result<(), EncodeError> {
    fields
        .iter()
        .try_for_each(|&(value, count)| writer.write_bits(value, count))
}

proptest! {
    #[test]
    fn bits_fill_a_dirty_buffer_of_the_exact_size_and_no_smaller(fields in fields()) {
        let expected = model(&fields);
        let mut buffer = vec![0xff; expected.len()];
        let mut writer = Writer::new(&mut buffer);
        write_all(&mut writer, &fields).unwrap();
        assert_eq!(writer.finish(), expected);

        let mut reader = Reader::new(&expected);
        for &(value, count) in &fields {
            assert_eq!(reader.read_bits(count), Ok(value));
        }
        assert_eq!(reader.finish(), Ok(()));

        if let Some((_, short)) = buffer.split_last_mut() {
            assert_eq!(write_all(&mut Writer::new(short), &fields), Err(EncodeError::Full));
        }
    }

    #[test]
    fn rewinding_leaves_no_trace(kept in fields(), dropped in fields(), added in fields()) {
        let mut buffer = [0xff; 512];
        let mut writer = Writer::new(&mut buffer);
        write_all(&mut writer, &kept).unwrap();
        let mark = writer.bit_len();
        write_all(&mut writer, &dropped).unwrap();
        writer.rewind(mark);
        write_all(&mut writer, &added).unwrap();
        assert_eq!(writer.finish(), model(&[kept, added].concat()));
    }
}

#[test]
fn a_number_wider_than_its_bits_is_refused() {
    let mut buffer = [0; 16];
    let mut writer = Writer::new(&mut buffer);
    assert_eq!(writer.write_bits(8, 3), Err(EncodeError::OutOfRange));
    assert_eq!(writer.write_bits(0, 65), Err(EncodeError::OutOfRange));
    assert_eq!(writer.remaining_bits(), 128);
    assert_eq!(
        Reader::new(&buffer).read_bits(65),
        Err(DecodeError::OutOfRange)
    );
}

#[test]
fn bytes_start_on_a_byte_unless_there_are_none() {
    let mut buffer = [0xff; 3];
    let mut writer = Writer::new(&mut buffer);
    writer.write_bool(true).unwrap();
    writer.write_bytes(b"").unwrap();
    writer.write_bool(true).unwrap();
    assert_eq!(writer.write_bytes(b"abc"), Err(EncodeError::Full));
    writer.write_bytes(b"ab").unwrap();
    assert_eq!(writer.finish(), b"\x03ab");

    let mut reader = Reader::new(b"\x03ab");
    assert_eq!(reader.read_bits(2), Ok(3));
    assert_eq!(reader.read_rest(), Ok(&b"ab"[..]));
    assert_eq!(
        Reader::new(b"ab").read_bytes(usize::MAX),
        Err(DecodeError::Truncated)
    );
}

#[test]
fn a_varint_has_one_form() {
    let read = |bytes: &[u8]| Reader::new(bytes).read_varint();
    let ending_in = |last| [&[0xff; 9][..], &[last]].concat();
    assert_eq!(read(&ending_in(1)), Ok(u64::MAX));
    assert_eq!(read(&ending_in(2)), Err(DecodeError::OutOfRange));
    assert_eq!(read(&[0xff; 20]), Err(DecodeError::OutOfRange));
    assert_eq!(read(&[0x81, 0]), Err(DecodeError::Invalid));
    assert_eq!(read(&[0x81]), Err(DecodeError::Truncated));
}
