"""An echo of every kind of packet, with a checksum and compression. Set ROLE to server or client, and PORT."""

import os
from typing import Any

import enet  # type: ignore[import-not-found]

PACKETS = [
    (0, b"reliable", enet.PACKET_FLAG_RELIABLE),
    (1, b"unreliable", 0),
    (2, b"unsequenced", enet.PACKET_FLAG_UNSEQUENCED),
    (0, bytes(range(256)) * 1000, enet.PACKET_FLAG_RELIABLE),
]


def open_host(address: Any) -> Any:
    host = enet.Host(address, 4, 3, 0, 0)
    host.checksum = enet.ENET_CRC32
    host.compress_with_range_coder()
    return host


def expect(host: Any, kind: int) -> Any:
    event = host.service(60_000)
    assert event.type == kind, f"event {event.type} in place of {kind}"
    return event


def serve(port: int) -> None:
    host = open_host(enet.Address(b"127.0.0.1", port))
    print("listening", flush=True)
    event = expect(host, enet.EVENT_TYPE_CONNECT)
    assert event.data == 7
    event.peer.data = b"kept"
    for _ in PACKETS:
        event = expect(host, enet.EVENT_TYPE_RECEIVE)
        event.peer.send(event.channelID, enet.Packet(event.packet.data, event.packet.flags))
    event = expect(host, enet.EVENT_TYPE_DISCONNECT)
    assert (event.data, event.peer.data) == (9, b"kept")
    print("finished")


def dial(port: int) -> None:
    host = open_host(None)
    peer = host.connect(enet.Address(b"127.0.0.1", port), 3, 7)
    expect(host, enet.EVENT_TYPE_CONNECT)
    assert (peer.state, peer.channelCount, peer.address.port) == (enet.PEER_STATE_CONNECTED, 3, port)
    for channel, data, flags in PACKETS:
        assert peer.send(channel, enet.Packet(data, flags)) == 0
        event = expect(host, enet.EVENT_TYPE_RECEIVE)
        assert (event.channelID, event.packet.data, event.packet.flags) == (channel, data, flags)
    assert host.totalReceivedPackets > 100
    peer.disconnect(9)
    expect(host, enet.EVENT_TYPE_DISCONNECT)
    print("finished")


if __name__ == "__main__":
    {"server": serve, "client": dial}[os.environ["ROLE"]](int(os.environ["PORT"]))
