# A game that a test steers over TCP: it evaluates each line as an expression, and reports what happens.
extends Node

var control = StreamPeerTCP.new()
var unread = ""
var peer = NetworkedMultiplayerENet.new()

remote var hp = 0 setget set_hp


func _ready():
	control.connect_to_host("127.0.0.1", int(OS.get_environment("CONTROL_PORT")))
	multiplayer.connect("network_peer_connected", self, "report", ["joined"])
	multiplayer.connect("network_peer_disconnected", self, "report", ["left"])
	multiplayer.connect("server_disconnected", self, "report", [1, "left"])
	multiplayer.connect("connection_failed", self, "say", ["connection failed"])
	multiplayer.connect("network_peer_packet", self, "on_bytes")


func _process(_delta):
	if control.get_status() == StreamPeerTCP.STATUS_CONNECTING:
		return
	if control.get_status() != StreamPeerTCP.STATUS_CONNECTED:
		get_tree().quit()
		return
	if control.get_available_bytes() > 0:
		unread += control.get_utf8_string(control.get_available_bytes())
	while "\n" in unread:
		var parts = unread.split("\n", true, 1)
		unread = parts[1]
		var expression = Expression.new()
		expression.parse(parts[0])
		var result = expression.execute([], self)
		say("failed" if expression.has_execute_failed() else "= %s" % [result])


func say(line):
	control.put_data((line + "\n").to_utf8())


func report(id, what):
	say("%s %d" % [what, id])


func called(what):
	say("%s from %d" % [what, multiplayer.get_rpc_sender_id()])


func compress(mode):
	peer.compression_mode = mode


func serve(port):
	peer.set_bind_ip("127.0.0.1")
	if peer.create_server(port, 8) != OK:
		return 0
	get_tree().network_peer = peer
	return 1


func join(port):
	peer.create_client("127.0.0.1", port)
	get_tree().network_peer = peer
	return peer.get_unique_id()


func dtls():
	if not has_node("Dtls"):
		var bridge = load("res://dtls.gd").new()
		bridge.name = "Dtls"
		add_child(bridge)
	return $Dtls


func leave():
	peer.close_connection()


func kick(id):
	peer.disconnect_peer(id)


func send(count, target, mode):
	multiplayer.send_bytes("x".repeat(count).to_ascii(), target, mode)


func on_bytes(id, bytes):
	say("%d bytes from %d" % [bytes.size(), id])


func set_hp(value):
	say("hp = %d" % value)


remote func hello(number, text):
	called("hello %d %s" % [number, text])


remote func echo(value):
	rpc_id(multiplayer.get_rpc_sender_id(), "echoed", value)


remote func echoed(_value):
	called("echoed")


puppet func by_authority():
	called("by_authority")
