extends Node

var name_of := "x"


@rpc("any_peer")
func move(type: int, _type: String, ref = null) -> void:
	print(type, _type, ref)


@rpc
func _move(values: PackedByteArray, count: Color) -> void:
	print(values, count)
