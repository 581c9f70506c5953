extends Node


func _ready() -> void:
	var port := int(OS.get_environment("PORT")) if OS.has_environment("PORT") else 7777
	var peer := ENetMultiplayerPeer.new()
	peer.create_client("127.0.0.1", port)
	multiplayer.multiplayer_peer = peer
	await multiplayer.connected_to_server
	hello.rpc_id(1, "Godot")


# The server runs this one, in Rust.
@rpc("any_peer", "reliable")
func hello(_player: String) -> void:
	pass


@rpc("authority", "reliable")
func welcome(text: String) -> void:
	print("The server says: ", text)
	get_tree().quit()
