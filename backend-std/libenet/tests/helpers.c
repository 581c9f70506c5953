/* Prints what the functions around the protocol give, on real time. Every library must print the same. */
#include <assert.h>
#include <enet/enet.h>
#include <enet/time.h>
#include <enet/utility.h>
#include <errno.h>
#include <stdio.h>
#include <string.h>

#define SHOW(expression) printf("%s = %lld\n", #expression, (long long)(expression))

static int allowed = -1, refusals;

static void *limited_malloc(size_t size) {
    return allowed-- ? malloc(size) : NULL;
}

static void count_refusal(void) {
    refusals++;
}

static void start(void) {
    SHOW(enet_initialize_with_callbacks(ENET_VERSION_CREATE(1, 2, 9), &(ENetCallbacks){malloc, free, NULL}));
    SHOW(enet_initialize_with_callbacks(ENET_VERSION, &(ENetCallbacks){malloc, NULL, NULL}));
    SHOW(enet_initialize_with_callbacks(ENET_VERSION, &(ENetCallbacks){limited_malloc, free, count_refusal}));
    SHOW(enet_initialize());
    SHOW(ENET_VERSION_GET_MAJOR(enet_linked_version()));
    SHOW(ENET_VERSION_GET_MINOR(enet_linked_version()));
    SHOW(ENET_VERSION_GET_PATCH(enet_linked_version()) >= 17);
    enet_time_set(0xFFFFFFF0);
    usleep(30000);
    SHOW(enet_time_get() >= 14 && enet_time_get() < 60000);
    SHOW(ENET_TIME_LESS(0xFFFFFFF0u, 5u) + 2 * ENET_TIME_GREATER(0xFFFFFFF0u, 5u));
    SHOW(ENET_TIME_LESS_EQUAL(5u, 5u) + 2 * ENET_TIME_GREATER_EQUAL(4u, 5u));
    SHOW(ENET_TIME_DIFFERENCE(0xFFFFFFF0u, 5u));
    SHOW(ENET_MIN(1, 2) + 10 * ENET_MAX(1, 2) + 100 * ENET_DIFFERENCE(3u, 7u));
}

static void packets(void) {
    ENetPacket *packet = enet_packet_create("abcdef", 6, 0);
    SHOW(enet_packet_resize(packet, 3));
    SHOW(enet_packet_resize(packet, 5000));
    SHOW(packet->dataLength + memcmp(packet->data, "abc", 3));
    allowed = 0;
    SHOW(enet_packet_resize(packet, 6000));
    SHOW(packet->dataLength);
    enet_packet_destroy(packet);
    for (int room = 0; room < 2; room++) allowed = room, SHOW(enet_packet_create("a", 1, 0) == NULL);
    SHOW(refusals);

    char lent[8];
    packet = enet_packet_create(lent, 4, ENET_PACKET_FLAG_NO_ALLOCATE);
    SHOW(enet_packet_resize(packet, 8));
    SHOW(packet->data == (enet_uint8 *)lent && packet->dataLength == 8);
    enet_packet_destroy(packet);
    packet = enet_packet_create(NULL, 0, 0);
    SHOW(packet->data == NULL && !packet->freeCallback && !packet->userData && !packet->referenceCount);
    enet_packet_destroy(packet);
    enet_packet_destroy(NULL);
}

static void coding(void) {
    ENetBuffer buffers[] = {{"so much, so much, ", 18}, {"so much, so much, so much", 25}};
    enet_uint8 packed[64], unpacked[64] = {0};
    SHOW(enet_crc32(buffers, 2));
    SHOW(enet_crc32(buffers, 0));
    void *coder = enet_range_coder_create();
    ENetBuffer result = {packed, enet_range_coder_compress(coder, buffers, 2, 43, packed, sizeof packed)};
    SHOW(enet_crc32(&result, 1));
    SHOW(enet_range_coder_decompress(coder, packed, result.dataLength, unpacked, sizeof unpacked));
    puts((char *)unpacked);
    SHOW(enet_range_coder_decompress(coder, packed, result.dataLength, unpacked, 10));
    SHOW(enet_range_coder_compress(coder, buffers, 2, 43, packed, 4));
    SHOW(enet_range_coder_compress(NULL, buffers, 2, 43, packed, sizeof packed));
    enet_range_coder_destroy(coder);
    for (int kind = 0; kind < ENET_PROTOCOL_COMMAND_COUNT; kind++) SHOW(enet_protocol_command_size(kind | 0x80));
}

static void lists(void) {
    ENetList first, second;
    ENetListNode nodes[4];
    enet_list_clear(&first), enet_list_clear(&second);
    for (int i = 0; i < 4; i++) SHOW(enet_list_insert(enet_list_end(&first), &nodes[i]) - nodes);
    SHOW(enet_list_move(enet_list_end(&second), &nodes[1], &nodes[2]) - nodes);
    SHOW((ENetListNode *)enet_list_remove(enet_list_begin(&first)) - nodes);
    SHOW(enet_list_size(&first) + 10 * enet_list_size(&second) + 100 * enet_list_empty(&first));
    SHOW((ENetListNode *)enet_list_front(&first) - nodes);
    SHOW((ENetListNode *)enet_list_back(&second) - nodes);
}

static void addresses(void) {
    ENetAddress address = {0, 77};
    char name[64];
    const char *texts[] = {"127.0.0.9", "localhost", "127.1", "1.2.3.256", "::1", ""};
    for (int i = 0; i < 6; i++) SHOW(enet_address_set_host_ip(&address, texts[i])), SHOW(address.host);
    for (int i = 0; i < 3; i++) SHOW(enet_address_set_host(&address, texts[i])), SHOW(address.host);
    SHOW(enet_address_set_host(&address, "::1"));
    SHOW(address.port);
    SHOW(enet_address_get_host_ip(&address, name, 9));
    SHOW(enet_address_get_host_ip(&address, name, 10)), puts(name);
    SHOW(enet_address_get_host(&address, name, sizeof name)), puts(name);
    SHOW(enet_address_get_host(&address, name, 3));
}

static ENetSocket bound_socket(ENetSocketType type, ENetAddress *address) {
    ENetSocket socket = enet_socket_create(type);
    *address = (ENetAddress){htonl(INADDR_LOOPBACK), ENET_PORT_ANY};
    SHOW(enet_socket_bind(socket, address));
    SHOW(enet_socket_get_address(socket, address));
    return socket;
}

static enet_uint32 wait_for(ENetSocket socket, enet_uint32 condition, enet_uint32 timeout) {
    return enet_socket_wait(socket, &condition, timeout) ? 99 : condition;
}

static void datagrams(void) {
    ENetAddress here, there, from;
    ENetSocket sender = bound_socket(ENET_SOCKET_TYPE_DATAGRAM, &here);
    ENetSocket receiver = bound_socket(ENET_SOCKET_TYPE_DATAGRAM, &there);
    char bytes[8] = "";
    ENetBuffer out[] = {{"ab", 2}, {"cde", 3}}, in = {bytes, sizeof bytes};
    for (int option = 0; option <= ENET_SOCKOPT_NODELAY; option++) SHOW(enet_socket_set_option(receiver, option, 9000));
    SHOW(enet_socket_receive(receiver, &from, &in, 1));
    SHOW(wait_for(receiver, ENET_SOCKET_WAIT_RECEIVE, 1));
    SHOW(enet_socket_send(sender, &there, out, 2));
    SHOW(wait_for(receiver, ENET_SOCKET_WAIT_RECEIVE, 60000));
    SHOW(wait_for(receiver, ENET_SOCKET_WAIT_RECEIVE | ENET_SOCKET_WAIT_SEND, 0));
    ENetSocketSet set;
    ENET_SOCKETSET_EMPTY(set);
    ENET_SOCKETSET_ADD(set, sender);
    ENET_SOCKETSET_ADD(set, receiver);
    SHOW(enet_socketset_select(ENET_MAX(sender, receiver), &set, NULL, 1000));
    SHOW(!ENET_SOCKETSET_CHECK(set, sender) && ENET_SOCKETSET_CHECK(set, receiver));
    SHOW(enet_socket_receive(receiver, &from, &in, 1)), puts(bytes);
    SHOW(from.host == here.host && from.port == here.port);
    SHOW(enet_socket_send(sender, NULL, out, 2)), SHOW(errno);
    SHOW(enet_socket_bind(sender, &there));
    enet_socket_destroy(sender), enet_socket_destroy(receiver), enet_socket_destroy(ENET_SOCKET_NULL);
}

static void streams(void) {
    ENetAddress address, from;
    ENetSocket listener = bound_socket(ENET_SOCKET_TYPE_STREAM, &address);
    ENetSocket client = enet_socket_create(ENET_SOCKET_TYPE_STREAM);
    char bytes[8] = "";
    ENetBuffer out = {"hello", 5}, in = {bytes, sizeof bytes};
    int error = -1;
    SHOW(enet_socket_listen(listener, -1));
    SHOW(enet_socket_set_option(client, ENET_SOCKOPT_NONBLOCK, 1));
    SHOW(enet_socket_set_option(client, ENET_SOCKOPT_NODELAY, 1));
    SHOW(enet_socket_connect(client, &address));
    ENetSocket served = enet_socket_accept(listener, &from);
    SHOW(from.host == address.host && from.port != address.port);
    SHOW(wait_for(client, ENET_SOCKET_WAIT_SEND, 60000));
    SHOW(enet_socket_get_option(client, ENET_SOCKOPT_ERROR, &error)), SHOW(error);
    SHOW(enet_socket_get_option(client, ENET_SOCKOPT_RCVBUF, &error));
    SHOW(enet_socket_send(client, NULL, &out, 1));
    SHOW(enet_socket_receive(served, NULL, &in, 1)), puts(bytes);
    SHOW(enet_socket_shutdown(client, ENET_SOCKET_SHUTDOWN_WRITE));
    SHOW(enet_socket_receive(served, NULL, &in, 1));
    /* This would raise SIGPIPE without the right flag. */
    SHOW(enet_socket_send(client, NULL, &out, 1)), SHOW(errno);
    enet_socket_destroy(client), enet_socket_destroy(served), enet_socket_destroy(listener);
}

static void hosts(void) {
    ENetAddress address = {htonl(INADDR_LOOPBACK), ENET_PORT_ANY};
    ENetHost *server = enet_host_create(&address, 3, 0, 11, 22), *client = enet_host_create(NULL, 1, 300, 0, 0);
    ENetEvent event;
    SHOW(enet_host_create(NULL, 4096, 1, 0, 0) == NULL);
    SHOW(enet_host_create(&server->address, 1, 1, 0, 0) == NULL), SHOW(errno);
    SHOW(server->peerCount + server->channelLimit + client->channelLimit + client->address.port);
    SHOW(server->incomingBandwidth + 100 * server->outgoingBandwidth);
    SHOW(server->duplicatePeers + server->maximumPacketSize + server->maximumWaitingData);
    SHOW(server->peers[2].outgoingPeerID + server->peers[2].roundTripTime + server->peers[2].windowSize);
    SHOW(enet_host_check_events(server, NULL));

    enet_uint32 before = enet_time_get();
    SHOW(enet_host_service(server, &event, 50));
    SHOW(enet_time_get() - before >= 49 && event.type == ENET_EVENT_TYPE_NONE && !event.peer);

    /* Each call returns with its event, long before its timeout. */
    enet_host_bandwidth_limit(server, 0, 0), enet_host_bandwidth_throttle(server);
    ENetPeer *peer = enet_host_connect(client, &server->address, 1, 5);
    SHOW(enet_host_connect(client, &server->address, 1, 5) == NULL);
    enet_host_flush(client);
    SHOW(wait_for(server->socket, ENET_SOCKET_WAIT_RECEIVE, 60000));
    SHOW(enet_host_service(server, &event, 0));
    SHOW(enet_host_service(client, &event, 60000));
    enet_host_flush(client);
    SHOW(enet_host_service(server, &event, 60000)), SHOW(event.data);

    peer->lastRoundTripTime = 50, peer->lastRoundTripTimeVariance = 5, peer->packetThrottle = 10;
    for (int time = 45; time < 70; time += 5) SHOW(enet_peer_throttle(peer, time)), SHOW(peer->packetThrottle);
    enet_peer_on_connect(peer), enet_peer_on_connect(&server->peers[2]), enet_peer_on_disconnect(peer);
    SHOW(client->connectedPeers + 10 * server->connectedPeers);
    ENetProtocol command = {.header = {ENET_PROTOCOL_COMMAND_SEND_RELIABLE, 0, 1}};
    SHOW(enet_peer_queue_incoming_command(peer, &command, "made up", 8, ENET_PACKET_FLAG_RELIABLE, 0) != NULL);
    SHOW(enet_host_check_events(client, &event)), puts((char *)event.packet->data);
    SHOW(enet_peer_send(peer, 0, event.packet));
    enet_peer_reset_queues(peer);
    SHOW(peer->channelCount + enet_list_size(&peer->outgoingCommands));
    enet_host_destroy(client), enet_host_destroy(server), enet_host_destroy(NULL);
}

#if ENET_VERSION >= ENET_VERSION_CREATE(1, 3, 18)
/* Debian's release lacks these, so they print nothing. */
static void additions(void) {
    ENetHost *host = enet_host_create(NULL, 1, 1, 0, 0);
    int hops = 0;
    assert(!enet_socket_set_option(host->socket, ENET_SOCKOPT_TTL, 9));
    assert(!enet_socket_get_option(host->socket, ENET_SOCKOPT_TTL, &hops) && hops == 9);
    host->randomSeed = 1;
    enet_uint32 first = enet_host_random(host), second = enet_host_random(host);
    host->randomSeed = 1;
    assert(first != second && enet_host_random(host) == first);
    assert(!enet_peer_has_outgoing_commands(host->peers));
    assert(enet_peer_has_outgoing_commands(enet_host_connect(host, &(ENetAddress){htonl(INADDR_LOOPBACK), 1}, 1, 0)));
    enet_host_destroy(host);
}
#else
static void additions(void) {}
#endif

int main(void) {
    start(), packets(), coding(), lists(), addresses(), datagrams(), streams(), hosts(), additions();
    enet_deinitialize();
}
