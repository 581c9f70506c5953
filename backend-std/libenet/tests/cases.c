/* Usage: cases LIBRARY [senet]
 * What a setting does over time, and calls from callbacks, on virtual time. C ENet passes the first list too,
 * which shows that it states C ENet's meaning. `senet` adds what only this library promises. */
#include "harness.h"

typedef struct {
    ENetHost *host;
    ENetPeer *peer; /* of its latest event */
    int connects, disconnects, packets, is_stopped, is_deaf;
    size_t bytes;
} End;

static Library enet;
static End ends[3];
static End *const server = &ends[0], *const client = &ends[1], *const rival = &ends[2];
static enet_uint8 zeros[1 << 20];

static void run_for(int millis) {
    for (; millis > 0; millis -= 5, virtual_micros += 5000)
        for (End *end = ends; end < ends + COUNT(ends); end++)
            for (ENetEvent event;
                 !end->is_stopped && enet.host_service(end->host, end->is_deaf ? NULL : &event, 0) > 0;) {
                end->peer = event.peer;
                end->connects += event.type == ENET_EVENT_TYPE_CONNECT;
                end->disconnects += event.type == ENET_EVENT_TYPE_DISCONNECT;
                if (event.packet) end->packets++, end->bytes += event.packet->dataLength;
                enet.packet_destroy(event.packet);
            }
}

static ENetPeer *dial(End *end) {
    return enet.host_connect(end->host, &server->host->address, 2, 0);
}

static void connect_client(void) {
    dial(client), run_for(100);
    CHECK(client->connects == 1 && server->connects == 1);
}

static ENetPacket *send_zeros(ENetPeer *peer, int channel, size_t length, enet_uint32 flags) {
    ENetPacket *packet = enet.packet_create(zeros, length, flags | ENET_PACKET_FLAG_NO_ALLOCATE);
    CHECK(enet.peer_send(peer, channel, packet) == 0);
    return packet;
}

/* ---- Both libraries ---- */

static void a_silent_peer_times_out_after_the_minimum(void) {
    connect_client();
    client->is_stopped = 1, run_for(4900);
    CHECK(server->disconnects == 0);
    run_for(6000);
    CHECK(server->disconnects == 1 && server->host->connectedPeers == 0);
}

static void a_longer_timeout_outlasts_a_stall(void) {
    connect_client();
    enet.peer_timeout(server->peer, 0, 60000, 60000);
    enet.peer_timeout(client->peer, 0, 60000, 60000);
    client->is_stopped = 1, run_for(45000), client->is_stopped = 0;
    send_zeros(client->peer, 0, 1, ENET_PACKET_FLAG_RELIABLE), run_for(1000);
    CHECK(server->disconnects == 0 && server->packets == 1);
}

static void a_shorter_timeout_does_not_count_the_time_since_the_last_ping(void) {
    connect_client();
    enet.peer_ping_interval(server->peer, 20000), enet.peer_ping_interval(client->peer, 20000);
    run_for(15000);
    enet.peer_ping_interval(server->peer, 0), enet.peer_timeout(server->peer, 0, 300, 300);
    run_for(2000);
    CHECK(server->disconnects == 0);
}

static void a_flush_sends_a_frames_packets(void) {
    connect_client();
    enet.peer_throttle_configure(server->peer, 5000, 2, 0);
    for (int frame = 1; frame <= 60; frame++) {
        for (int i = 0; i < 10; i++) send_zeros(server->peer, i % 2, 1000, i % 2 ? ENET_PACKET_FLAG_RELIABLE : 0);
        enet.host_flush(server->host);
        server->is_stopped = 1, run_for(30), server->is_stopped = 0;
        CHECK(client->packets == 10 * frame);
        run_for(5);
    }
}

static void flush_before(void (*close)(void)) {
    connect_client();
    for (int i = 0; i < 40; i++) send_zeros(client->peer, 0, 1000, ENET_PACKET_FLAG_RELIABLE);
    enet.host_flush(client->host);
    close(), client->is_stopped = 1, run_for(100);
    CHECK(server->packets == 40);
}

static void disconnect_client(void) { enet.peer_disconnect(client->peer, 0); }
static void reset_client(void) { enet.peer_reset(client->peer); }
static void destroy_client(void) { enet.host_destroy(client->host), client->host = NULL; }

static void flushed_packets_outlast_a_disconnect(void) { flush_before(disconnect_client); }
static void flushed_packets_outlast_a_reset(void) { flush_before(reset_client); }
static void flushed_packets_outlast_their_host(void) { flush_before(destroy_client); }

static int datagrams_when_idle(int interval) {
    enet.peer_ping_interval(client->peer, interval);
    server->peer->pingInterval = interval;
    run_for(1500);
    client->host->totalSentPackets = 0, run_for(12000);
    return client->host->totalSentPackets;
}

static void the_ping_interval_sets_the_idle_traffic(void) {
    connect_client();
    CHECK(datagrams_when_idle(100) >= 100);
    int few = datagrams_when_idle(4000);
    CHECK(few >= 2 && few <= 8 && client->disconnects == 0);
}

static void a_client_waits_while_its_address_has_enough_peers(void) {
    connect_client();
    server->host->duplicatePeers = 1;
    dial(rival), run_for(1000);
    CHECK(rival->connects + rival->disconnects == 0);
    enet.peer_disconnect(client->peer, 0), run_for(3000);
    CHECK(rival->connects == 1 && server->peer == &server->host->peers[0]);
}

static void a_client_waits_while_the_server_is_full(void) {
    dial(client), dial(client), run_for(100);
    dial(rival), run_for(1000);
    CHECK(server->connects == 2 && rival->connects + rival->disconnects == 0);
    enet.peer_reset(&server->host->peers[1]), run_for(3000);
    CHECK(rival->connects == 1 && server->peer == &server->host->peers[1]);
}

static void a_checksum_set_after_the_dial_counts(void) {
    run_for(10);
    dial(client), dial(rival);
    server->host->checksum = client->host->checksum = enet.crc32;
    run_for(2000);
    CHECK(client->connects == 1 && rival->connects == 0);
}

/* The server offers a megabyte a second. */
static size_t settled_bytes_per_second(void) {
    for (int tick = 0; tick < 500; tick++) {
        if (tick == 300) client->bytes = 0;
        for (int i = 0; i < 10; i++) send_zeros(server->peer, 0, 1000, 0);
        run_for(10);
    }
    return client->bytes / 2;
}

static void the_senders_bandwidth_limit_holds(void) {
    connect_client();
    enet.host_bandwidth_limit(server->host, 0, 400000);
    size_t bytes = settled_bytes_per_second();
    CHECK(bytes > 200000 && bytes < 450000);
}

static void the_receivers_bandwidth_limit_holds(void) {
    enet.host_bandwidth_limit(client->host, 400000, 9000000);
    enet.host_bandwidth_limit(server->host, 0, 9000000);
    connect_client();
    size_t bytes = settled_bytes_per_second();
    CHECK(server->peer->incomingBandwidth == 400000 && server->host->bandwidthLimitedPeers == 1);
    CHECK(bytes > 200000 && bytes < 450000);
}

static void peers_take_turns(void) {
    connect_client();
    dial(rival), run_for(100);
    for (int i = 0; i < 6; i++) send_zeros(i < 3 ? client->peer : rival->peer, 0, 1, ENET_PACKET_FLAG_RELIABLE);
    server->is_deaf = 1, run_for(100);
    for (int i = 0; i < 6; i++) {
        ENetEvent event;
        CHECK(enet.host_check_events(server->host, &event) == 1 && event.peer->incomingPeerID == i % 2);
        enet.packet_destroy(event.packet);
    }
}

static void states_show_events_that_wait(void) {
    server->is_deaf = client->is_deaf = 1;
    ENetPeer *peer = dial(client);
    run_for(100);
    CHECK(peer->state == ENET_PEER_STATE_CONNECTION_SUCCEEDED && client->host->connectedPeers == 0);
    CHECK(server->host->peers->state == ENET_PEER_STATE_CONNECTION_PENDING);
    server->is_deaf = client->is_deaf = 0, run_for(100);
    enet.peer_disconnect_now(peer, 0);
    server->is_deaf = 1, run_for(100);
    CHECK(server->peer->state == ENET_PEER_STATE_ZOMBIE && server->host->connectedPeers == 0);
}

static int frees;

static void count_free(ENetPacket *packet) {
    (void)packet, frees++;
}

static void a_reliable_packet_is_held_until_it_is_acked(void) {
    connect_client();
    send_zeros(client->peer, 0, 100, ENET_PACKET_FLAG_RELIABLE)->freeCallback = count_free;
    /* 1.3.18 queues reliable packets in what was the second of these. */
    CHECK(!enet_list_empty(&client->peer->outgoingCommands) || !enet_list_empty(&client->peer->sentUnreliableCommands));
    server->is_stopped = 1, enet.host_flush(client->host);
    CHECK(client->peer->reliableDataInTransit == 100 && !enet_list_empty(&client->peer->sentReliableCommands));
    run_for(900);
    CHECK(frees == 0 && client->peer->packetsLost > 0);
    server->is_stopped = 0, run_for(100);
    CHECK(frees == 1 && client->peer->reliableDataInTransit == 0);
}

static void send_next(ENetPacket *packet) {
    if (++frees < 50)
        send_zeros(client->peer, 0, 10, packet->flags & ENET_PACKET_FLAG_RELIABLE)->freeCallback = send_next;
}

static void a_free_callback_can_send(void) {
    connect_client();
    send_zeros(client->peer, 0, 10, ENET_PACKET_FLAG_RELIABLE)->freeCallback = send_next;
    run_for(3000);
    CHECK(server->packets == 50);
}

static int strip_prefix(ENetHost *host, ENetEvent *event) {
    (void)event;
    host->receivedData += 4, host->receivedDataLength -= 4;
    return 0;
}

static void an_intercept_can_change_the_datagram(void) {
    ENetAddress address;
    int relay = open_socket(&address);
    enet.host_connect(client->host, &address, 1, 0), enet.host_flush(client->host);
    char bytes[200] = "head";
    ENetBuffer buffer = {bytes, 4 + recv(relay, bytes + 4, sizeof bytes - 4, 0)};
    enet.socket_send(relay, &server->host->address, &buffer, 1);
    server->host->intercept = strip_prefix, client->is_stopped = 1, run_for(5);
    CHECK(recv(relay, bytes, sizeof bytes, 0) >= 48 && (bytes[4] & 15) == ENET_PROTOCOL_COMMAND_VERIFY_CONNECT);
    close(relay);
}

static void commands_can_be_queued_by_hand(void) {
    connect_client();
    ENetProtocol command = {.sendReliable = {{ENET_PROTOCOL_COMMAND_SEND_RELIABLE | 0x80, 1, 0}, htons(5)}};
    CHECK(enet.peer_queue_outgoing_command(client->peer, &command, enet.packet_create(zeros, 5, 0), 0, 5));
    ENetOutgoingCommand *outgoing = enet.malloc(sizeof *outgoing);
    *outgoing =
        (ENetOutgoingCommand){.command = command, .fragmentLength = 5, .packet = enet.packet_create(zeros, 5, 0)};
    outgoing->packet->referenceCount = 1, outgoing->packet->freeCallback = count_free;
    enet.peer_setup_outgoing_command(client->peer, outgoing);
    run_for(100);
    CHECK(server->bytes == 10 && frees == 1);
}

static void a_packet_over_the_receivers_limit_ends_the_connection(void) {
    connect_client();
    server->host->maximumPacketSize = 100;
    send_zeros(client->peer, 0, 101, 0), run_for(100);
    CHECK(server->packets == 0 && client->disconnects == 0);
    send_zeros(client->peer, 0, 101, ENET_PACKET_FLAG_RELIABLE), run_for(15000);
    CHECK(server->packets == 0 && client->disconnects == 1);
}

static void waiting_data_holds_the_sender_back(void) {
    connect_client();
    server->host->maximumWaitingData = 3000, server->is_deaf = 1;
    for (int i = 0; i < 20; i++) send_zeros(client->peer, 0, 1000, ENET_PACKET_FLAG_RELIABLE);
    run_for(300);
    CHECK(server->peer->totalWaitingData == 3000);
    server->host->maximumWaitingData = 1 << 20, server->is_deaf = 0, run_for(3000);
    CHECK(server->packets == 20);
}

/* ---- Only senet's ---- */

static void sends_beyond_the_pool_wait_and_hold_up_no_other_channel(void) {
    connect_client();
    for (int i = 0; i < 60; i++) send_zeros(client->peer, 0, sizeof zeros, ENET_PACKET_FLAG_RELIABLE);
    send_zeros(client->peer, 1, 1, ENET_PACKET_FLAG_RELIABLE)->freeCallback = count_free;
    enet.peer_disconnect_later(client->peer, 0);
    for (int tick = 0; !frees && tick < 100; tick++) run_for(5);
    CHECK(frees == 1 && server->packets < 8 && !enet_list_empty(&client->peer->outgoingCommands));
    for (int tick = 0; !server->disconnects && tick < 20000; tick++) run_for(5);
    CHECK(server->packets == 61 && server->bytes == 60 * sizeof zeros + 1 && server->disconnects == 1);
}

static void packets_that_came_before_a_disconnect_are_delivered(void) {
    connect_client();
    send_zeros(client->peer, 0, 1, ENET_PACKET_FLAG_RELIABLE), enet.host_flush(client->host);
    enet.peer_disconnect_now(client->peer, 0), run_for(100);
    CHECK(server->packets == 1 && server->disconnects == 1);
}

static void unanswered_handshakes_take_no_peer(void) {
    for (int i = 0; i < 20; i++) {
        ENetPeer *peer = dial(rival);
        enet.host_flush(rival->host), enet.peer_reset(peer);
    }
    connect_client();
}

static enet_uint32 checksum_that_services(const ENetBuffer *buffers, size_t count) {
    frees += enet.host_service(client->host, NULL, 0) == -1;
    return enet.crc32(buffers, count);
}

/* The inner call panics on a borrow. */
static void a_panic_is_a_failed_call(void) {
    server->host->checksum = enet.crc32, client->host->checksum = checksum_that_services;
    dial(client), enet.host_flush(client->host);
    client->host->checksum = enet.crc32, run_for(100);
    CHECK(frees == 1 && client->connects == 1);
}

static void null_pointers_are_refused(void) {
    connect_client();
    CHECK(enet.peer_send(client->peer, 0, NULL) == -1 && enet.host_service(NULL, NULL, 0) == -1);
    CHECK(!enet.host_connect(client->host, NULL, 1, 0) && !enet.peer_receive(NULL, NULL));
}

static void fields_stay_current_among_many_peers(void) {
    ENetAddress address = loopback(0);
    for (End *end = server; end <= client; end++)
        enet.host_destroy(end->host), end->host = enet.host_create(&address, 40, 0, 0, 0);
    for (int i = 0; i < 40; i++) dial(client);
    run_for(2000);
    server->host->peers[39].packetThrottleInterval = 1234, run_for(100);
    CHECK(server->connects == 40 && client->host->peers[39].packetThrottleInterval == 1234);
    for (int i = 0; i < 40; i++) CHECK(server->host->serviceTime - server->host->peers[i].lastReceiveTime < 600);
}

static void run(void (*test)(void)) {
    ENetAddress address = loopback(0);
    frees = 0;
    for (int i = 0; i < COUNT(ends); i++) CHECK((ends[i] = (End){.host = enet.host_create(&address, 2, 0, 0, 0)}).host);
    test();
    for (int i = 0; i < COUNT(ends); i++) enet.host_destroy(ends[i].host);
}

int main(int count, char **arguments) {
    CHECK(count > 1);
    enet = load(arguments[1]);
    run(a_silent_peer_times_out_after_the_minimum);
    run(a_longer_timeout_outlasts_a_stall);
    run(a_shorter_timeout_does_not_count_the_time_since_the_last_ping);
    run(a_flush_sends_a_frames_packets);
    run(flushed_packets_outlast_a_disconnect);
    run(flushed_packets_outlast_a_reset);
    run(flushed_packets_outlast_their_host);
    run(the_ping_interval_sets_the_idle_traffic);
    run(a_client_waits_while_its_address_has_enough_peers);
    run(a_client_waits_while_the_server_is_full);
    run(a_checksum_set_after_the_dial_counts);
    run(the_senders_bandwidth_limit_holds);
    run(the_receivers_bandwidth_limit_holds);
    run(peers_take_turns);
    run(states_show_events_that_wait);
    run(a_reliable_packet_is_held_until_it_is_acked);
    run(a_free_callback_can_send);
    run(an_intercept_can_change_the_datagram);
    run(commands_can_be_queued_by_hand);
    run(a_packet_over_the_receivers_limit_ends_the_connection);
    run(waiting_data_holds_the_sender_back);
    if (count == 2) return 0;
    run(sends_beyond_the_pool_wait_and_hold_up_no_other_channel);
    run(packets_that_came_before_a_disconnect_are_delivered);
    run(unanswered_handshakes_take_no_peer);
    run(a_panic_is_a_failed_call);
    run(null_pointers_are_refused);
    run(fields_stay_current_among_many_peers);
}
