## Plays a game through `senet serve --godot-relay`, so that its host needs no open port.
## Use it in place of [ENetMultiplayerPeer], in Godot 4.3 or later:
## [codeblock]
## var peer := RelayMultiplayerPeer.new()
## peer.create_server("relay.example.com", 7777, "room code") # or create_client
## multiplayer.multiplayer_peer = peer
## [/codeblock]
class_name RelayMultiplayerPeer
extends MultiplayerPeerExtension

## The relay has opened this host's room, so clients can join.
signal room_opened
## The relay has turned this peer away.
signal refused(reason: String)

# A frame is a kind, a peer's id and a body. The transfer mode is added to DATA.
enum { HELLO, WELCOME, REFUSED, JOINED, LEFT, ACCEPT, DATA }
const VERSION := 1
const CONNECT_DATA := 1
const HEADER_SIZE := 5
const FLAGS := {
	TRANSFER_MODE_UNRELIABLE: ENetPacketPeer.FLAG_UNSEQUENCED | ENetPacketPeer.FLAG_UNRELIABLE_FRAGMENT,
	TRANSFER_MODE_UNRELIABLE_ORDERED: ENetPacketPeer.FLAG_UNRELIABLE_FRAGMENT,
	TRANSFER_MODE_RELIABLE: ENetPacketPeer.FLAG_RELIABLE,
}

## The connection to the relay, for its [code]compress[/code] or [code]dtls_client_setup[/code].
var host: ENetConnection

var _relay: ENetPacketPeer
var _room := ""
var _id := 0
var _status := CONNECTION_DISCONNECTED
var _peers := {}
var _is_refusing := false
var _target := 0
var _channel := 0
var _mode := TRANSFER_MODE_RELIABLE
var _packets: Array[Dictionary] = []
# A leave waits here until the game has read the packets that came before it.
var _deferred := Callable()


## Opens [param room] on the relay, as peer 1.
func create_server(address: String, port: int, room := "") -> Error:
	return _dial(address, port, room, 1)


## Joins the host of [param room].
func create_client(address: String, port: int, room := "") -> Error:
	return _dial(address, port, room, generate_unique_id())


func get_host() -> ENetConnection:
	return host


func _dial(address: String, port: int, room: String, id: int) -> Error:
	if Engine.get_version_info().hex < 0x040300:
		push_error("The relay needs Godot 4.3 or later.")
		return ERR_UNAVAILABLE
	if host:
		return ERR_ALREADY_IN_USE
	var connection := ENetConnection.new()
	if connection.create_host(1) != OK:
		return ERR_CANT_CREATE
	_relay = connection.connect_to_host(address, port, 0, CONNECT_DATA)
	if not _relay:
		return ERR_CANT_RESOLVE
	host = connection
	_room = room
	_id = id
	# A game expects to be the server as soon as it has asked to be.
	_status = CONNECTION_CONNECTED if id == 1 else CONNECTION_CONNECTING
	return OK


func _poll() -> void:
	if _deferred.is_valid():
		var leave := _deferred
		_deferred = Callable()
		leave.call()
	while host and not _deferred.is_valid():
		var event := host.service()
		match event[0]:
			ENetConnection.EVENT_NONE:
				return
			ENetConnection.EVENT_CONNECT:
				_send(HELLO, _id, PackedByteArray([VERSION]) + _room.to_utf8_buffer())
			ENetConnection.EVENT_RECEIVE:
				_receive(_relay.get_packet(), event[3])
			_:
				_deferred = _on_relay_lost


func _receive(frame: PackedByteArray, channel: int) -> void:
	if frame.size() < HEADER_SIZE:
		return
	var kind := frame[0]
	var peer := frame.decode_u32(1)
	var body := frame.slice(HEADER_SIZE)
	# On another channel, the host's first packet can overtake the welcome.
	if _status == CONNECTION_CONNECTING and (kind == WELCOME or kind >= DATA):
		_status = CONNECTION_CONNECTED
		_add_peer(1)
	if kind >= DATA:
		if _peers.has(peer):
			_packets.append({"peer": peer, "mode": kind - DATA, "channel": maxi(channel - 1, 0), "bytes": body})
	elif kind == WELCOME and _id == 1:
		room_opened.emit()
	elif kind == REFUSED:
		push_warning("The relay refused: " + body.get_string_from_utf8())
		refused.emit(body.get_string_from_utf8())
	elif kind == JOINED:
		_send(LEFT if _is_refusing else ACCEPT, peer)
		if not _is_refusing:
			_add_peer(peer)
	elif kind == LEFT:
		_deferred = _remove_peer.bind(peer)


func _add_peer(peer: int) -> void:
	_peers[peer] = true
	peer_connected.emit(peer)


func _remove_peer(peer: int) -> void:
	if _peers.erase(peer):
		peer_disconnected.emit(peer)


func _on_relay_lost() -> void:
	for peer: int in _peers.keys():
		_remove_peer(peer)
	_close()


func _send(kind: int, peer: int, body := PackedByteArray(), channel := 0, mode := TRANSFER_MODE_RELIABLE) -> Error:
	if not _relay or _relay.get_state() != ENetPacketPeer.STATE_CONNECTED:
		return ERR_UNCONFIGURED
	var frame := PackedByteArray([kind, 0, 0, 0, 0])
	frame.encode_u32(1, peer)
	var error := _relay.send(channel, frame + body, FLAGS[mode])
	host.flush()
	return error


func _put_packet_script(bytes: PackedByteArray) -> Error:
	var channel := _channel + 1 if _channel > 0 else int(_mode != TRANSFER_MODE_RELIABLE)
	if _target > 0:
		return _send(DATA + _mode, _target, bytes, channel, _mode)
	for peer: int in _peers:
		if peer != -_target:
			_send(DATA + _mode, peer, bytes, channel, _mode)
	return OK


func _disconnect_peer(peer: int, force: bool) -> void:
	if _id != 1:
		if _relay:
			_relay.peer_disconnect_later()
		return
	_send(LEFT, peer)
	if force:
		_peers.erase(peer)


func _close() -> void:
	if host:
		if _relay.is_active():
			_relay.peer_disconnect_now()
		host.destroy()
	host = null
	_relay = null
	_status = CONNECTION_DISCONNECTED
	_deferred = Callable()
	_peers.clear()
	_packets.clear()


func _get_packet_script() -> PackedByteArray:
	return _packets.pop_front().bytes if _packets else PackedByteArray()


func _get_packet_peer() -> int:
	return _packets[0].peer if _packets else 0


func _get_packet_channel() -> int:
	return _packets[0].channel if _packets else 0


func _get_packet_mode() -> TransferMode:
	return _packets[0].mode if _packets else TRANSFER_MODE_RELIABLE


func _get_available_packet_count() -> int:
	return _packets.size()


func _get_max_packet_size() -> int:
	return 1 << 24


func _set_target_peer(peer: int) -> void:
	_target = peer


func _set_transfer_channel(channel: int) -> void:
	_channel = channel


func _get_transfer_channel() -> int:
	return _channel


func _set_transfer_mode(mode: TransferMode) -> void:
	_mode = mode


func _get_transfer_mode() -> TransferMode:
	return _mode


func _set_refuse_new_connections(is_refusing: bool) -> void:
	_is_refusing = is_refusing


func _is_refusing_new_connections() -> bool:
	return _is_refusing


func _get_connection_status() -> ConnectionStatus:
	return _status


func _get_unique_id() -> int:
	return _id


func _is_server() -> bool:
	return _id == 1


func _is_server_relay_supported() -> bool:
	return true
