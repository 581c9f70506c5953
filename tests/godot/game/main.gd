# Prints the state of the game whenever it is new.
extends Node

const PLAYER := preload("res://player.tscn")
const SHOT := preload("res://shot.tscn")

var _printed := ""


func _ready() -> void:
	$ShotSpawner.spawn_function = _make_shot
	Lobby.player_ready.connect(_add_player)
	multiplayer.peer_disconnected.connect(_remove_player)


func _process(_delta: float) -> void:
	var things := ($Players.get_children() + $Shots.get_children()).map(func(thing): return thing.describe())
	things.sort()
	var state := "state: %s; %s" % [" ".join(Lobby.roster), "; ".join(things)]
	if state != _printed:
		_printed = state
		print(state)


func _add_player(id: int, nickname: String) -> void:
	if not $Players.has_node("Player_%d" % id):
		var player := PLAYER.instantiate()
		player.name = "Player_%d" % id
		player.nickname = nickname
		$Players.add_child(player)


func _remove_player(id: int) -> void:
	if Lobby.nicknames and $Players.has_node("Player_%d" % id):
		$Players.get_node("Player_%d" % id).queue_free()


func _make_shot(nickname: String) -> Node:
	var shot := SHOT.instantiate()
	shot.nickname = nickname
	return shot
