//! Projects as editors save them, and the report of each.

use std::fs;

use senet_godot::{Config, Owner, Session, Version};
use senet_godot_project::{Project, Reader};
use tempfile::TempDir;

const GODOT_4: (&str, &str) = ("project.godot", "config_version=5\n");

fn folder(files: &[(&str, &str)]) -> TempDir {
    let folder = tempfile::tempdir().unwrap();
    for (name, text) in files {
        let path = folder.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
    }
    folder
}

fn report(files: &[(&str, &str)]) -> String {
    Project::read(folder(files).path()).unwrap().to_string()
}

const GAME: &[(&str, &str)] = &[
    (
        "project.godot",
        r#"; A comment
config_version=5
[application]
config/description="Two lines,
a \"quote\" and a backslash \\"
run/main_scene="uid://world"
config/features=PackedStringArray("4.4", "Forward Plus")
[autoload]
Chat="*uid://chat"
[input]
fire={
"deadzone": 0.5,
"events": [Object(InputEventKey,"resource_local_to_scene":false,"script":null)
]
}
[rendering]
renderer/rendering_method.mobile="gl_compatibility"
"#,
    ),
    ("chat.gd.uid", "uid://chat\n"),
    (
        "chat.gd",
        r#"extends Node
const CHAT := 2
enum Channel { NONE, MOVES = 4, SHOTS }
var text := """
@rpc func not_one(): pass
"""
# @rpc
func plain(): pass
@rpc("any_peer", "call_local", "reliable", CHAT) func say(line: String, loud := false): pass
@rpc(
	'any_peer', # who
	"call_remote", "unreliable_ordered", Channel.SHOTS,
)
## A doc comment.
@warning_ignore("unused_parameter")
func grüße(größe): pass"#,
    ),
    (
        "units/unit.gd",
        "class_name Unit extends Node2D\nvar hp := -1\n@rpc\nfunc hit(by: int) -> void:\n\tpass\n@rpc func die(): pass\n",
    ),
    (
        "units/hero.gd",
        "extends Unit\n@onready var input := %Input as Node\nfunc _ready():\n\tif str(name).is_valid_int():\n\t\tvar id = str(name).to_int()\n\t\tinput.set_multiplayer_authority(id)\nfunc die(): pass\n@rpc(\"any_peer\", \"unreliable\") func hit(by: int): pass\n",
    ),
    (
        "units/state.tres",
        r#"[gd_resource type="SceneReplicationConfig" format=3]
[resource]
properties/0/path = NodePath(".:position")
properties/0/spawn = true
properties/0/replication_mode = 1
properties/1/path = NodePath(".:hp")
properties/1/spawn = false
properties/1/sync = false
properties/1/watch = true
"#,
    ),
    (
        "units/unit.tscn",
        r#"[gd_scene format=3 uid="uid://unit"]
[ext_resource type="Script" path="unit.gd" id="1"]
[ext_resource type="SceneReplicationConfig" path="res://units/state.tres" id="2"]
[node name="Unit" type="Node2D" groups=["units"]]
script = ExtResource("1")
metadata/tags = Array[StringName]([&"a", &"b"])
limits = Dictionary[String, float]({"low": -inf, "high": 1e+06})
[node name="State" type="MultiplayerSynchronizer" parent="."]
replication_config = ExtResource("2")
"#,
    ),
    (
        "units/hero.tscn",
        r#"[gd_scene format=3 uid="uid://hero"]
[ext_resource type="PackedScene" uid="uid://unit" path="res://moved/away.tscn" id="1"]
[ext_resource type="Script" path="res://units/hero.gd" id="2"]
[sub_resource type="SceneReplicationConfig" id="input"]
properties/0/path = NodePath(":motion:x")
properties/0/replication_mode = 0
[node name="Hero" instance=ExtResource("1")]
script = ExtResource("2")
[node name="Input" type="MultiplayerSynchronizer" parent="." index="0"]
unique_name_in_owner = true
root_path = NodePath(".")
replication_config = SubResource("input")
"#,
    ),
    (
        "world.tscn",
        r#"[gd_scene format=4 uid="uid://world"]
[ext_resource type="PackedScene" path="res://units/unit.tscn" id="1"]
[sub_resource type="GDScript" id="inline"]
script/source = "extends Node
@export var boss: PackedScene
func _ready():
	$Spawner.spawn_function = func(_data): return make()
func make():
	return boss.instantiate()
@rpc(\"call_local\") func begin(): pass
"
[node name="World" type="Node"]
script = SubResource("inline")
boss = ExtResource("1")
[node name="Tower" parent="." instance=ExtResource("1")]
[node name="Spawner" type="MultiplayerSpawner" parent="."]
_spawnable_scenes = PackedStringArray("uid://hero", "res://world.tscn")
spawn_path = NodePath("../Units")
[connection signal="ready" from="." to="." method="begin"]
"#,
    ),
    (".godot/broken.tscn", "["),
    ("old/.gdignore", ""),
    ("old/broken.tscn", "["),
];

const GAME_REPORT: &str = "Godot 4
starts with /root/Chat: res://chat.gd
starts with /root/World: res://world.tscn

res://chat.gd
  grüße(größe): any_peer, unreliable_ordered, channel 5
  say(line: String, loud: bool): any_peer, reliable, channel 2, call_local

res://units/hero.gd
  die(): authority, reliable
  hit(by: int): any_peer, unreliable

res://units/unit.gd
  die(): authority, reliable
  hit(by: int): authority, reliable

res://world.tscn::inline
  begin(): authority, reliable, call_local

res://units/hero.tscn
  node ., with res://units/hero.gd
  synchronizer Input of Input, owned by the peer in the root's name
    Input:motion:x, spawn_only
  synchronizer State of .
    position: Vector2, always
    hp: int, on_change, without_spawn

res://units/unit.tscn
  node ., with res://units/unit.gd
  synchronizer State of .
    position: Vector2, always
    hp: int, on_change, without_spawn

res://world.tscn
  node ., with res://world.tscn::inline
  node Tower, with res://units/unit.gd
  synchronizer Tower/State of Tower
    Tower:position: Vector2, always
    Tower:hp: int, on_change, without_spawn
  spawner Spawner into Units
    0: res://units/hero.tscn
    1: res://world.tscn
    spawn_function: res://units/unit.tscn
";

#[test]
fn inherited_scripts_and_instanced_scenes_are_followed() {
    assert_eq!(report(GAME), GAME_REPORT);
}

#[test]
fn line_endings_byte_order_marks_and_indentation_change_nothing() {
    let resaved = GAME.iter().map(|(_, text)| {
        format!(
            "\u{feff}{}",
            text.replace('\n', "\r\n").replace('\t', "    ")
        )
    });
    let resaved: Vec<_> = resaved.collect();
    let files: Vec<_> = GAME
        .iter()
        .zip(&resaved)
        .map(|((name, _), text)| (*name, text.as_str()))
        .collect();
    assert_eq!(report(&files), GAME_REPORT);
}

#[test]
fn a_session_starts_with_the_autoloads_and_the_main_scene() {
    let project = Project::read(folder(GAME).path().join("project.godot")).unwrap();
    let (declarations, mut session) = (
        project.declare(),
        Session::server(Config::new(project.version())),
    );
    declarations.start(&mut session).unwrap();
    for path in ["Chat", "World/Tower", "World/Tower/State", "World/Spawner"] {
        assert!(session.node(path).is_some(), "{path}");
    }
    let hero = session
        .add_scene("42", declarations.scene("res://units/hero.tscn").unwrap())
        .unwrap();
    session.set_property(hero, "hp", 3).unwrap();
    assert_eq!(
        session
            .authority(session.node("42/Input").unwrap())
            .unwrap()
            .get(),
        42
    );
    assert!(
        declarations
            .script("res://chat.gd")
            .unwrap()
            .methods()
            .eq(["grüße", "say"])
    );
}

#[test]
fn godot_3_has_keywords() {
    let script = "extends \"base.gd\"\npuppet var at = Vector2()\nexport(int) remotesync var hp = 3 setget set_hp\nvar remote_id\nmaster func fire(power):\n\tpass\nsync func old():\n\tpass\nslave var older\n";
    let scene = "[gd_scene format=2]\n[ext_resource path=\"res://a.gd\" type=\"Script\" id=1]\n[node name=\"A\" type=\"Node\" groups=[\n\"g\",\n]]\nscript = ExtResource( 1 )\n";
    let folder = folder(&[
        (
            "project.godot",
            "config_version=4\n[application]\nrun/main_scene=\"res://a.tscn\"\n",
        ),
        ("base.gd", "extends Node\nremote func hello():\n\tpass\n"),
        ("a.gd", script),
        ("a.tscn", scene),
    ]);
    let project = Project::read(folder.path()).unwrap();
    let expected = "res://a.gd
  fire(power): master, reliable
  hello(): any_peer, reliable
  old(): any_peer, reliable, call_local
  var at: authority
  var hp: any_peer, call_local
  var older: authority
";
    assert!(
        project.to_string().contains(expected) && project.unknowns().len() == 0,
        "{project}"
    );
    project
        .declare()
        .start(&mut Session::server(Config::new(Version::V3)))
        .unwrap();
}

const DYNAMIC: &[(&str, &str)] = &[
    GODOT_4,
    ("Chat.cs", ""),
    (
        "main.gd",
        "extends Node
func _ready():
	$Spawner.spawn_function = func(path): return load(path).instantiate()
	$Chat.set_multiplayer_authority(Lobby.chosen)
	rpc_config(\"hide\", {})
	for level in Lobby.levels:
		$Spawner.add_spawnable_scene(level)
",
    ),
    (
        "main.tscn",
        r#"[gd_scene format=3]
[ext_resource type="Script" path="res://main.gd" id="1"]
[ext_resource type="Script" path="res://Chat.cs" id="2"]
[node name="Main" type="Node"]
script = ExtResource("1")
[node name="Chat" type="Node" parent="."]
script = ExtResource("2")
[node name="Spawner" type="MultiplayerSpawner" parent="."]
spawn_path = NodePath("..")
"#,
    ),
];

#[test]
fn what_code_decides_is_named_by_line_and_can_be_supplied() {
    let folder = folder(DYNAMIC);
    let project = Project::read(folder.path()).unwrap();
    let places: Vec<_> = project
        .unknowns()
        .map(|unknown| format!("{}:{}", &unknown.file[6..], unknown.line))
        .collect();
    assert_eq!(
        places,
        [
            "main.gd:3",
            "main.gd:4",
            "main.gd:5",
            "main.gd:7",
            "main.tscn:6"
        ]
    );

    let supplied = Reader::new(folder.path())
        .with_spawn_scene("res://main.tscn", "Spawner", "res://main.tscn")
        .with_spawnable_scene("res://main.tscn", "Spawner", "res://main.tscn")
        .with_owner("res://main.tscn", "Chat", Owner::NamedPeer)
        .with_rpc_config("res://main.gd", "@rpc func hide(): pass")
        .with_rpcs(
            "res://Chat.cs",
            "@rpc(\"any_peer\") func Say(text: String): pass",
        );
    let expected = "Godot 4

res://Chat.cs
  Say(text: String): any_peer, reliable

res://main.gd
  hide(): authority, reliable, rpc_config

res://main.tscn
  node ., with res://main.gd
  node Chat, with res://Chat.cs, owned by the peer in the root's name
  spawner Spawner into .
    0: res://main.tscn
    spawn_function: res://main.tscn
";
    assert_eq!(supplied.read().unwrap().to_string(), expected);
    let misspelt = Reader::new(folder.path())
        .with_owner("res://main.tscn", "Cat", Owner::Server)
        .read();
    assert_eq!(
        misspelt.unwrap_err().to_string(),
        "the project has no node Cat"
    );
}

#[test]
fn a_broken_file_is_named_with_its_line_and_cause() {
    let circle = "[gd_scene]\n[ext_resource path=\"res://a.tscn\" id=\"1\"]\n[node name=\"A\" instance=ExtResource(\"1\")]";
    let deep = format!("[node]\na = {}", "[".repeat(100_000));
    for (file, expected) in [
        (
            ("a.tscn", "[gd_scene]\n<<<<<<< HEAD\n"),
            "res://a.tscn:2: a merge conflict has not been resolved",
        ),
        (
            ("a.tscn", "[node]\ntext = \"cut"),
            "res://a.tscn:2: the file ends inside a string",
        ),
        (
            ("a.tscn", &deep),
            "res://a.tscn:2: values are nested more than 256 deep",
        ),
        (
            ("a.tscn", circle),
            "res://a.tscn:3: the scene holds itself, or has over a million nodes",
        ),
        (
            ("a.gd", "class_name A\nextends A\n"),
            "res://a.gd:2: the script extends itself",
        ),
        (
            ("project.godot", "config_version=9"),
            "res://project.godot:1: config_version is not that of Godot 3 or 4",
        ),
    ] {
        assert_eq!(
            Project::read(folder(&[GODOT_4, file]).path())
                .unwrap_err()
                .to_string(),
            expected
        );
    }
    assert!(
        Project::read(folder(&[]).path())
            .unwrap_err()
            .to_string()
            .contains("project.godot")
    );
    assert!(
        report(&[GODOT_4, ("a.gd", "extends Node\n\nfunc (((\n")])
            .contains("res://a.gd:3: this could not be parsed")
    );
    let old = "config_version=5\n[application]\nconfig/features=PackedStringArray(\"4.2\")";
    assert!(
        report(&[("project.godot", old)])
            .contains("saved by Godot 4.2, and must be run by 4.3 or later")
    );
}

#[test]
fn a_file_that_is_cut_anywhere_gives_a_result_or_an_error() {
    let folder = folder(GAME);
    let (mut read, mut refused) = (0, 0);
    for (name, text) in GAME {
        for (end, _) in text.char_indices().step_by(13) {
            fs::write(folder.path().join(name), &text[..end]).unwrap();
            match Project::read(folder.path()).and_then(|project| project.to_rust("senet_std")) {
                Ok(_) => read += 1,
                Err(_) => refused += 1,
            }
        }
        fs::write(folder.path().join(name), text).unwrap();
    }
    assert!(read > 0 && refused > 0);
}
