extends "res://actor.gd"

@export var shots := 0


func _enter_tree() -> void:
	$Input.set_multiplayer_authority(name.to_int())


func _process(_delta: float) -> void:
	if multiplayer.has_multiplayer_peer() and is_multiplayer_authority():
		position.x = minf(position.x + $Input.direction.x, 10)


func describe() -> String:
	return "%s at %d with %d shots, steering %d" % [nickname, position.x, shots, $Input.direction.x]


@rpc("any_peer", "call_local", "reliable", 2)
func fire(speed: float) -> void:
	shots += 1
	get_node("../../ShotSpawner").spawn(nickname).speed = speed
	cheer.rpc()
