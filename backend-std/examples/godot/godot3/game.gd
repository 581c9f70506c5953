extends Node


func _ready():
	var port = int(OS.get_environment("PORT")) if OS.has_environment("PORT") else 7777
	var peer = NetworkedMultiplayerENet.new()
	# The default since Godot 3.4.
	peer.compression_mode = NetworkedMultiplayerENet.COMPRESS_RANGE_CODER
	peer.create_client("127.0.0.1", port)
	get_tree().network_peer = peer
	yield(get_tree(), "connected_to_server")
	rpc_id(1, "hello", "Godot")


puppet func welcome(text):
	print("The server says: ", text)
	get_tree().quit()
