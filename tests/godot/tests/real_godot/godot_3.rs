//! What only Godot 3 does.

use senet_std::godot::{Target, Transfer};

use crate::any_version::{as_client, as_server};
use crate::stage::{A, B, SENET};

#[test]
fn rset_works_both_ways_in_both_roles() {
    for (mut stage, ..) in [as_server, as_client].into_iter().map(|start| start()) {
        // The second round goes by the path's number.
        for hp in [1, 3] {
            stage.run(B, &format!("rset('hp', {hp})"));
            stage.expect(&[SENET, A], format!("hp = {hp}"));
            let value = (hp + 1).into();
            stage
                .session
                .rset(
                    &mut stage.host,
                    Target::All,
                    stage.game,
                    "hp",
                    value,
                    Transfer::RELIABLE,
                )
                .unwrap();
            stage.expect(&[A, B], format!("hp = {}", hp + 1));
        }
        stage.finish();
    }
}
