# The game starts when two players have registered. Whoever comes later joins it as it runs.
extends Node

signal player_ready(id: int, nickname: String)

var nicknames := {}
var roster := PackedStringArray()


func _ready() -> void:
	var nickname := OS.get_environment("NICKNAME")
	multiplayer.connected_to_server.connect(func(): register.rpc_id(1, nickname))
	multiplayer.peer_disconnected.connect(_on_peer_disconnected)
	multiplayer.server_disconnected.connect(func(): print("the host has left"))
	multiplayer.multiplayer_peer = _connect(int(OS.get_environment("PORT")))
	if multiplayer.is_server():
		register.rpc_id(1, nickname)


# The test has a player leave by making this file.
func _process(_delta: float) -> void:
	if FileAccess.file_exists(OS.get_environment("QUIT_FILE")):
		multiplayer.multiplayer_peer.close()
		get_tree().quit()


# All that differs between the ways to play.
func _connect(port: int) -> MultiplayerPeer:
	var role := OS.get_environment("ROLE")
	if role == "client":
		var client := ENetMultiplayerPeer.new()
		client.create_client("127.0.0.1", port)
		return client
	if role == "host":
		var server := ENetMultiplayerPeer.new()
		server.set_bind_ip("127.0.0.1")
		server.create_server(0)
		print("hosting on ", server.host.get_local_port())
		return server
	var peer: MultiplayerPeer = load(OS.get_environment("RELAY_SCRIPT")).new()
	peer.room_opened.connect(func(): print("hosting on ", port))
	peer.call("create_server" if role == "relay host" else "create_client", "127.0.0.1", port, OS.get_environment("ROOM"))
	return peer


func _on_peer_disconnected(id: int) -> void:
	if nicknames.erase(id):
		set_roster.rpc(PackedStringArray(nicknames.values()))


@rpc("any_peer", "call_local", "reliable")
func register(nickname: String) -> void:
	nicknames[multiplayer.get_remote_sender_id()] = nickname
	set_roster.rpc(PackedStringArray(nicknames.values()))
	if nicknames.size() >= 2:
		for id: int in nicknames:
			player_ready.emit(id, nicknames[id])


@rpc("authority", "call_local", "reliable")
func set_roster(names: PackedStringArray) -> void:
	roster = names
	roster.sort()
