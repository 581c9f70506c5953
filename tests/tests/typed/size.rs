use senet_workloads::codec::snapshot;

#[test]
fn a_game_state_takes_at_most_half_of_postcards_bytes() {
    let snapshot = snapshot(1);
    let ours = senet_proto::codec::encode_to_vec(&snapshot).unwrap().len();
    let theirs = postcard::to_slice(&snapshot, &mut [0; 8192]).unwrap().len();
    assert!(2 * ours <= theirs, "{ours} bytes against {theirs}");
}
