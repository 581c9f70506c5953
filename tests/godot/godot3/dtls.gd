# Carries this process's ENet datagrams inside DTLS, one to a record, for one connection.
extends Node

var key: CryptoKey
var certificate: X509Certificate
var plain := PacketPeerUDP.new()
var secure: PacketPeerDTLS
var listener := UDPServer.new()
var server := DTLSServer.new()


func make_identity(stem: String) -> void:
	key = Crypto.new().generate_rsa(2048)
	certificate = Crypto.new().generate_self_signed_certificate(key, "CN=game.test", "20200101000000", "20990101000000")
	key.save(stem + ".key")
	certificate.save(stem + ".crt")


# Returns the port for the ENet client.
func dial(port: int) -> int:
	var udp := PacketPeerUDP.new()
	udp.connect_to_host("127.0.0.1", port)
	secure = PacketPeerDTLS.new()
	secure.connect_to_peer(udp, true, "game.test", certificate)
	return listen_anywhere(plain)


# Returns the port that leads to the ENet server on `port`.
func listen(port: int) -> int:
	plain.connect_to_host("127.0.0.1", port)
	server.setup(key, certificate)
	return listen_anywhere(listener)


# Godot 3 cannot say which port it was given.
func listen_anywhere(socket) -> int:
	var port := 20000 + OS.get_process_id() % 10000
	while socket.listen(port, "127.0.0.1") != OK:
		port += 1
	return port


func _process(_delta: float) -> void:
	if listener.is_listening():
		listener.poll()
		if listener.is_connection_available():
			secure = server.take_connection(listener.take_connection())
	if not secure:
		return
	secure.poll()
	if secure.get_status() != PacketPeerDTLS.STATUS_CONNECTED:
		return
	while plain.get_available_packet_count() > 0:
		secure.put_packet(plain.get_packet())
		if not plain.is_connected_to_host():
			plain.set_dest_address(plain.get_packet_ip(), plain.get_packet_port())
	while secure.get_available_packet_count() > 0:
		plain.put_packet(secure.get_packet())
		secure.poll()
