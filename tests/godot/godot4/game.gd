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


# A mesh has a connection for each peer.
func create_mesh(id: int) -> void:
	peer.create_mesh(id)
	multiplayer.multiplayer_peer = peer


func dial_mesh_peer(id: int, port: int) -> void:
	var connection := ENetConnection.new()
	connection.create_host_bound("127.0.0.1", 0, 1)
	connection.connect_to_host("127.0.0.1", port)
	add_when_connected(id, connection)


func accept_mesh_peer(id: int) -> int:
	var connection := ENetConnection.new()
	connection.create_host_bound("127.0.0.1", 0, 1)
	add_when_connected(id, connection)
	return connection.get_local_port()


func add_when_connected(id: int, connection: ENetConnection) -> void:
	while connection.service()[0] != ENetConnection.EVENT_CONNECT:
		await get_tree().process_frame
	peer.add_mesh_peer(id, connection)


func start() -> int:
	peer.host.compress(compression)
	multiplayer.multiplayer_peer = peer
	return peer.get_unique_id()


func dtls() -> Node:
	if not has_node("Dtls"):
		var bridge = load("res://dtls.gd").new()
		bridge.name = "Dtls"
		add_child(bridge)
	return $Dtls


func leave() -> void:
	peer.close()


func kick(id: int) -> void:
	peer.disconnect_peer(id)


func send(count: int, target: int, mode: MultiplayerPeer.TransferMode) -> void:
	multiplayer.send_bytes("x".repeat(count).to_ascii_buffer(), target, mode)


# Each packet is a byte longer than the last, and takes the next of `channels`.
func burst(target: int, size: int, count: int, channels: Array) -> void:
	for index in count:
		var bytes := "x".repeat(size + index).to_ascii_buffer()
		multiplayer.send_bytes(bytes, target, MultiplayerPeer.TRANSFER_MODE_RELIABLE, channels[index % channels.size()])


func stall(milliseconds: int) -> int:
	OS.delay_msec(milliseconds)
	return 0


func on_bytes(id: int, bytes: PackedByteArray) -> void:
	say("%d bytes from %d" % [bytes.size(), id])


func make_unit(unit_name: String, hp: int) -> Node:
	var unit: Node = preload("res://unit.tscn").instantiate()
	unit.name = unit_name
	unit.hp = hp
	return unit


func add_unit(scene: int, unit_name: String) -> Node:
	var unit: Node = load($Spawner.get_spawnable_scene(scene)).instantiate()
	unit.name = unit_name
	unit.hp = 1
	$Units.add_child(unit)
	return unit


func add_units(prefix: String, count: int) -> void:
	for index in count:
		add_unit(1, prefix + str(index))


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
