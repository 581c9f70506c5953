# A game that a test steers over TCP: it evaluates each line as an expression, and reports what happens.
extends Node

var control := StreamPeerTCP.new()
var unread := ""
var peer := ENetMultiplayerPeer.new()
var compression := ENetConnection.COMPRESS_NONE


func _ready() -> void:
	control.connect_to_host("127.0.0.1", int(OS.get_environment("CONTROL_PORT")))
	multiplayer.peer_connected.connect(report.bind("joined"))
	multiplayer.peer_disconnected.connect(report.bind("left"))
	multiplayer.peer_authenticating.connect(report.bind("authenticating"))
	multiplayer.peer_authentication_failed.connect(report.bind("auth failed"))
	multiplayer.connection_failed.connect(say.bind("connection failed"))
	multiplayer.peer_packet.connect(on_bytes)
	$Spawner.spawn_function = func(argument): return make_unit(argument[0], argument[1])
	$Spawner.spawned.connect(on_spawned)
	$Units.child_exiting_tree.connect(func(unit): say("despawned %s" % unit.name))


func _process(_delta: float) -> void:
	control.poll()
	if control.get_status() == StreamPeerTCP.STATUS_CONNECTING:
		return
	if control.get_status() != StreamPeerTCP.STATUS_CONNECTED:
		get_tree().quit()
		return
	if control.get_available_bytes() > 0:
		unread += control.get_utf8_string(control.get_available_bytes())
	while "\n" in unread:
		var parts := unread.split("\n", true, 1)
		unread = parts[1]
		var expression := Expression.new()
		expression.parse(parts[0])
		var result = expression.execute([], self)
		say("failed" if expression.has_execute_failed() else "= %s" % [result])


func say(line: String) -> void:
	control.put_data((line + "\n").to_utf8_buffer())


func report(id: int, what: String) -> void:
	say("%s %d" % [what, id])


func called(what: String) -> void:
	say("%s from %d" % [what, multiplayer.get_remote_sender_id()])


func compress(mode: ENetConnection.CompressionMode) -> void:
	compression = mode


func authenticate() -> void:
	multiplayer.auth_timeout = 0
	multiplayer.auth_callback = func(id, data): report(id, "auth %s from" % data.get_string_from_utf8())


func serve(port: int) -> int:
	peer.set_bind_ip("127.0.0.1")
	return start() if peer.create_server(port, 8) == OK else 0


func join(port: int) -> int:
	peer.create_client("127.0.0.1", port)
	return start()


func start() -> int:
	peer.host.compress(compression)
	multiplayer.multiplayer_peer = peer
	return peer.get_unique_id()


func leave() -> void:
	peer.close()


func kick(id: int) -> void:
	peer.disconnect_peer(id)


func send(count: int, target: int, mode: MultiplayerPeer.TransferMode) -> void:
	multiplayer.send_bytes("x".repeat(count).to_ascii_buffer(), target, mode)


func on_bytes(id: int, bytes: PackedByteArray) -> void:
	say("%d bytes from %d" % [bytes.size(), id])


func make_unit(unit_name: String, hp: int) -> Node:
	var unit: Node = preload("res://unit.tscn").instantiate()
	unit.name = unit_name
	unit.hp = hp
	return unit


func on_spawned(unit: Node) -> void:
	say("spawned %s at %s with %d hp" % [unit.name, unit.pos, unit.hp])


@rpc("any_peer", "reliable")
func hello(number: int, text: String) -> void:
	called("hello %d %s" % [number, text])


@rpc("any_peer", "reliable", "call_remote", 3)
func echo(value: Variant) -> void:
	echoed.rpc_id(multiplayer.get_remote_sender_id(), value)


@rpc("any_peer", "reliable", "call_remote", 3)
func echoed(_value: Variant) -> void:
	called("echoed")


@rpc("authority", "reliable")
func by_authority() -> void:
	called("by_authority")
