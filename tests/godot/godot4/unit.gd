# Reports each new value. A unit that is named after a peer is steered by that peer.
extends Node

var pos := Vector2.ZERO:
	set(value):
		pos = changed("pos", pos, value)
var hp := 0:
	set(value):
		hp = changed("hp", hp, value)
var label := "":
	set(value):
		label = changed("label", label, value)
var steer := 0:
	set(value):
		steer = changed("steer", steer, value)


func _enter_tree() -> void:
	if name.is_valid_int() or name.begins_with("Player"):
		$Input.set_multiplayer_authority(name.to_int())


func changed(property: String, old: Variant, new: Variant) -> Variant:
	if new != old and is_node_ready():
		$/root/Game.say("%s.%s = %s" % [name, property, new])
	return new


@rpc("any_peer", "reliable")
func poke() -> void:
	$/root/Game.called("%s.poke" % name)


@rpc("any_peer", "reliable", "call_remote", 3)
func prod() -> void:
	$/root/Game.called("%s.prod" % name)
