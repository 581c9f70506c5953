extends "res://actor.gd"

var speed := 0.0


func _process(_delta: float) -> void:
	position.y = minf(position.y + speed, 6) if speed else position.y


func describe() -> String:
	return "shot of %s at %d" % [nickname, position.y]
