# A player who walks to the wall, stops, and fires once.
extends Node

@export var direction := Vector2.ZERO
var _has_fired := false


func _process(_delta: float) -> void:
	if not multiplayer.has_multiplayer_peer() or not is_multiplayer_authority() or _has_fired:
		return
	direction = Vector2.RIGHT
	if owner.position.x >= 10:
		direction = Vector2.ZERO
		_has_fired = true
		owner.fire.rpc_id(1, 2.0)
