# The client sends a small and a long packet, and leaves when both have come back.
extends SceneTree

var peer = NetworkedMultiplayerENet.new()
var is_server = OS.get_environment("ROLE") == "server"
var awaited = ["hello", "many words ".repeat(9000)]


func _init():
	var port = int(OS.get_environment("PORT"))
	peer.compression_mode = NetworkedMultiplayerENet.COMPRESS_ZSTD
	peer.connect("connection_succeeded", self, "greet")
	peer.connect("peer_disconnected", self, "leave")
	if is_server and peer.create_server(port) == OK:
		printerr("listening")
	elif not is_server:
		peer.create_client("127.0.0.1", port)


func greet():
	for text in awaited:
		peer.put_var(text)


func leave(_id):
	printerr("finished" if awaited.empty() else "cut short")
	quit()


func _idle(_delta):
	peer.poll()
	while peer.get_available_packet_count() > 0:
		var text = peer.get_var()
		awaited.erase(text)
		if is_server:
			peer.put_var(text)
		elif awaited.empty():
			peer.close_connection()
			leave(1)
	OS.delay_msec(5)
