# The client sends a small and a long packet, and leaves when both have come back.
extends SceneTree

var peer := ENetMultiplayerPeer.new()
var is_server := OS.get_environment("ROLE") == "server"
var awaited := ["hello", "many words ".repeat(9000)]


func _initialize() -> void:
	var port := int(OS.get_environment("PORT"))
	var error := peer.create_server(port) if is_server else peer.create_client("127.0.0.1", port)
	peer.host.compress(ENetConnection.COMPRESS_RANGE_CODER)
	peer.peer_connected.connect(greet)
	peer.peer_disconnected.connect(leave)
	printerr("listening" if error == OK else error_string(error))


func greet(_id: int) -> void:
	if not is_server:
		for text in awaited:
			peer.put_var(text)


func leave(_id: int) -> void:
	printerr("finished" if awaited.is_empty() else "cut short")
	quit()


func _process(_delta: float) -> bool:
	peer.poll()
	while peer.get_available_packet_count() > 0:
		var text: String = peer.get_var()
		awaited.erase(text)
		if is_server:
			peer.put_var(text)
		elif awaited.is_empty():
			peer.get_peer(1).peer_disconnect_later()
	return false
