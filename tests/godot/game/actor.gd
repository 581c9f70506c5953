extends Node2D

@export var nickname := ""
var cheers := 0


@rpc("call_local")
func cheer(times := 1) -> void:
	cheers += times
	print("%s cheers %d" % [nickname, cheers])
