/* Usage: script SERVER_LIBRARY CLIENT_LIBRARY SEED...
 * Puts a server and three clients through the calls that each seed picks, and prints every result, event and
 * field that does not depend on timing. Each choice of libraries must print the same. */
#include "harness.h"
#include <stdarg.h>

enum { HOSTS = 4, SERVER_PEERS = 5, CLIENT_PEERS = 2, STEPS = 80, LONGEST = 150000 };

typedef struct {
    Library *enet;
    ENetHost *host;
    int is_deaf; /* it is serviced without an event */
} Node;

static Node nodes[HOSTS];
static Node *const server = nodes;
static long total_bytes, payload_bytes;
static int echoes, allows_empty, has_intercept;

/* ---- The allocator, which marks what it gives out ---- */

static const uint64_t MARK = 0x5E7E7A110C;
static long allocations;

static void *marking_malloc(size_t size) {
    uint64_t *block = malloc(size + 16);
    *block = MARK, allocations++;
    return block + 2;
}

static void marking_free(void *memory) {
    uint64_t *block = (uint64_t *)memory - 2;
    CHECK(*block == MARK);
    *block = 0, allocations--;
    free(block);
}

/* ---- What happens while a step settles. Only lines with the same key keep their order ---- */

typedef struct {
    int key, position;
    char text[96];
} Line;

static Line lines[1000];
static int line_count;
/* Once a step sends more than a few datagrams, the libraries interleave its channels differently. */
static int is_bulky;

__attribute__((format(printf, 2, 3))) static void note(int key, const char *format, ...) {
    va_list arguments;
    CHECK(line_count < COUNT(lines));
    Line *line = &lines[line_count];
    *line = (Line){.key = key, .position = line_count++};
    va_start(arguments, format);
    vsnprintf(line->text, sizeof line->text, format, arguments);
    va_end(arguments);
}

static int compare_lines(const void *left, const void *right) {
    const Line *a = left, *b = right;
    return a->key != b->key ? a->key - b->key : a->position - b->position;
}

static void print_lines(void) {
    qsort(lines, line_count, sizeof *lines, compare_lines);
    for (int i = 0; i < line_count; i++) printf("  %s\n", lines[i].text);
    line_count = 0;
}

/* ---- Callbacks ---- */

static enet_uint32 hash(enet_uint32 state, const enet_uint8 *bytes, size_t length) {
    while (length--) state = state * 31 + *bytes++;
    return state;
}

static enet_uint32 own_checksum(const ENetBuffer *buffers, size_t count) {
    enet_uint32 state = 7;
    for (size_t i = 0; i < count; i++) state = hash(state, buffers[i].data, buffers[i].dataLength);
    return state;
}

/* Pairs of a count and a byte. */
static size_t pack_runs(void *context, const ENetBuffer *input, size_t count, size_t length, enet_uint8 *output,
                        size_t capacity) {
    size_t used = 0, seen = 0;
    ++*(int *)context;
    for (; count--; seen += input++->dataLength)
        for (size_t i = 0; i < input->dataLength; i++) {
            enet_uint8 byte = ((enet_uint8 *)input->data)[i];
            if (!used || output[used - 1] != byte || output[used - 2] == 255) {
                if (used + 2 > capacity) return 0;
                output[used++] = 0, output[used++] = byte;
            }
            output[used - 2]++;
        }
    CHECK(seen == length);
    return used;
}

static size_t unpack_runs(void *context, const enet_uint8 *input, size_t length, enet_uint8 *output, size_t capacity) {
    size_t used = 0;
    ++*(int *)context;
    for (; length >= 2; used += input[0], input += 2, length -= 2) {
        if (used + input[0] > capacity) return 0;
        memset(output + used, input[1], input[0]);
    }
    return used;
}

static void destroy_runs(void *context) {
    printf("compressor destroyed; used: %d\n", *(int *)context > 0);
    free(context);
}

static int node_at(ENetAddress address) {
    for (int i = 0; i < HOSTS; i++)
        if (nodes[i].host->address.port == address.port && address.host == loopback(0).host) return i;
    return -1;
}

/* Keeps datagrams that start as no ENet datagram here does. Their last byte says how. */
static int intercept(ENetHost *host, ENetEvent *event) {
    if (host->receivedDataLength != 5 || memcmp(host->receivedData, "\xFE\x0Fhi", 4)) return 0;
    note(0, "intercepted %d from %d", host->receivedData[4], node_at(host->receivedAddress));
    if (host->receivedData[4] == 1) *event = (ENetEvent){ENET_EVENT_TYPE_CONNECT, host->peers, 0, 4242, NULL};
    return host->receivedData[4] == 2 ? -1 : 1;
}

/* ---- Packets ---- */

enum { FREED_KEY = 1 << 24 };
static int packet_count;
static ENetPacket *kept[16];
static int kept_count;

static void on_free(ENetPacket *packet) {
    int id = (intptr_t)packet->userData;
    note(FREED_KEY + id, "freed #%d flags %#x references %zu", id, packet->flags, packet->referenceCount);
    if (packet->flags & ENET_PACKET_FLAG_NO_ALLOCATE) free(packet->data);
}

static ENetPacket *new_packet(Node *node, size_t length, enet_uint32 flags) {
    enet_uint8 *bytes = malloc(length + 1);
    int id = ++packet_count, run = 1 + below(40), lends = !below(4);
    for (size_t i = 0; i < length; i++) bytes[i] = id + i / run;
    ENetPacket *packet = node->enet->packet_create(bytes, length, flags | (lends ? ENET_PACKET_FLAG_NO_ALLOCATE : 0));
    CHECK((packet->data == bytes) == lends);
    if (!lends) free(bytes);
    packet->userData = (void *)(intptr_t)id;
    if (lends || below(2)) packet->freeCallback = on_free;
    return packet;
}

static ENetPacket *small_packet(Node *node, enet_uint32 forced_flags) {
    static const enet_uint32 FLAGS[] = {0, 1, 1, 2, 3, 8, 9, 10};
    size_t length = below(6) || !allows_empty ? 1 + below(90) : 0;
    return new_packet(node, length, FLAGS[below(COUNT(FLAGS))] | forced_flags);
}

static void send_packet(Node *node, ENetPeer *peer, int channel, ENetPacket *packet) {
    int keeps = !below(8) && kept_count < COUNT(kept);
    if (keeps) packet->referenceCount++, kept[kept_count++] = packet;
    int result = node->enet->peer_send(peer, channel, packet);
    printf("  send #%d of %zu on %d: %d, references %zu\n", packet_count, packet->dataLength, channel, result,
           packet->referenceCount);
    if (!packet->referenceCount) node->enet->packet_destroy(packet);
}

/* Now and then one that does not exist. */
static int any_channel(ENetPeer *peer) {
    return below(12) ? below(peer->channelCount) : (int)(peer->channelCount & 255);
}

static void send_burst(Node *node, ENetPeer *peer, enet_uint32 forced_flags) {
    for (int count = 1 + below(10); count--;) {
        int channel = any_channel(peer);
        send_packet(node, peer, channel, small_packet(node, forced_flags));
    }
}

/* ---- Events ---- */

static int key_of(Node *node, ENetPeer *peer, int channel) {
    return (int)(node - nodes) << 16 | (int)(peer - node->host->peers) << 8 | (is_bulky ? channel : 0);
}

static void on_packet(Node *node, ENetPeer *peer, int channel, ENetPacket *packet) {
    note(key_of(node, peer, channel), "%td.%d got %zu on %d: %08x flags %#x references %zu state %d", node - nodes,
         peer->incomingPeerID, packet->dataLength, channel, hash(0, packet->data, packet->dataLength), packet->flags,
         packet->referenceCount, peer->state);
    CHECK(((uint64_t *)packet)[-2] == MARK &&
          (packet->dataLength ? ((uint64_t *)packet->data)[-2] == MARK : !packet->data));
    payload_bytes += packet->dataLength;
    if (node == server && echoes) CHECK(node->enet->peer_send(peer, channel, packet) == 0);
    else node->enet->packet_destroy(packet);
}

static void on_event(Node *node, ENetEvent *event) {
    ENetPeer *peer = event->peer;
    if (event->type == ENET_EVENT_TYPE_RECEIVE) return on_packet(node, peer, event->channelID, event->packet);
    note(key_of(node, peer, 0), "%td.%d event %d data %u: state %d channels %zu own data %td", node - nodes,
         peer->incomingPeerID, event->type, event->data, peer->state, peer->channelCount,
         (char *)peer->data - (char *)0);
    CHECK(!event->packet);
    if (event->type != ENET_EVENT_TYPE_CONNECT || event->data == 4242) return;
    peer->data = (void *)(intptr_t)packet_count;
    /* So that no throttle drops anything. */
    if (node != server) node->enet->peer_throttle_configure(peer, 4000, 3, 0);
}

static void service_all(void) {
    for (Node *node = nodes; node < nodes + HOSTS; node++) {
        ENetEvent event;
        for (int result; (result = node->enet->host_service(node->host, node->is_deaf ? NULL : &event, 0));)
            result > 0 ? on_event(node, &event) : note(0, "%td failed", node - nodes);
    }
}

static void run_for(int millis) {
    for (; millis > 0; millis -= 10, virtual_micros += 10000) service_all();
}

/* ---- Fields ---- */

static ENetPeer *other_end(ENetPeer *peer) {
    ENetHost *host = nodes[node_at(peer->address)].host;
    for (ENetPeer *other = host->peers; other < host->peers + host->peerCount; other++)
        if (other->state == ENET_PEER_STATE_CONNECTED && other->connectID == peer->connectID) return other;
    return NULL;
}

static void print_peer(Node *node, ENetPeer *peer) {
    printf("  %td.%d: state %d channels %zu mtu %u ping %u timeout %u %u %u throttle %u %u %u %u out %u waiting %zu "
           "transit %u",
           node - nodes, peer->incomingPeerID, peer->state, peer->channelCount, peer->mtu, peer->pingInterval,
           peer->timeoutLimit, peer->timeoutMinimum, peer->timeoutMaximum, peer->packetThrottle,
           peer->packetThrottleInterval, peer->packetThrottleAcceleration, peer->packetThrottleDeceleration,
           peer->outgoingBandwidth, peer->totalWaitingData, peer->reliableDataInTransit);
    if (peer->state == ENET_PEER_STATE_CONNECTED) {
        ENetPeer *other = other_end(peer);
        printf(" to %d.%d", node_at(peer->address), other ? other->incomingPeerID : -1);
        CHECK(peer->host == node->host && peer->channels && peer->roundTripTime >= 1 && peer->roundTripTime < 50);
        CHECK(node->host->serviceTime - peer->lastReceiveTime < 1100);
        CHECK(node->host->serviceTime - peer->lastSendTime < 1100);
    }
    printf("\n");
}

static void print_fields(void) {
    for (Node *node = nodes; node < nodes + HOSTS; node++) {
        ENetHost *host = node->host;
        printf("  %td: connected %zu limit %zu\n", node - nodes, host->connectedPeers, host->channelLimit);
        for (size_t i = 0; i < host->peerCount; i++) print_peer(node, &host->peers[i]);
    }
}

/* What all have sent, all have received, unless a long burst has overflowed a socket. */
static void check_totals(void) {
    int packets = 0, bytes = 0;
    for (int round = 0; round < 8; round++) service_all();
    for (Node *node = nodes; node < nodes + HOSTS; node++) {
        ENetHost *host = node->host;
        CHECK(!host->totalSentPackets == !host->totalSentData && host->totalSentPackets < 5000);
        packets += host->totalSentPackets - host->totalReceivedPackets;
        bytes += host->totalSentData - host->totalReceivedData;
        total_bytes += host->totalReceivedData;
        host->totalSentPackets = host->totalReceivedPackets = host->totalSentData = host->totalReceivedData = 0;
    }
    CHECK(is_bulky ? packets >= 0 && bytes >= packets : packets == 0 && bytes == 0);
}

/* ---- Steps ---- */

static void step_connect(Node *node, ENetPeer *unused) {
    (void)unused;
    if (node == server) node += 1 + below(HOSTS - 1);
    if (server->host->connectedPeers == SERVER_PEERS) return;
    size_t channels = below(8) ? below(7) : 300;
    ENetPeer *peer = node->enet->host_connect(node->host, &server->host->address, channels, below(1000));
    printf("  %td dials with %zu channels\n", node - nodes, channels);
    if (!peer) return;
    print_peer(node, peer);
    send_packet(node, peer, 0, small_packet(node, 0));
    enet_uint32 id = peer->connectID;
    run_for(100);
    CHECK(peer->connectID == id);
}

static void step_send(Node *node, ENetPeer *peer) {
    echoes = node != server && !below(3);
    send_burst(node, peer, 0);
    if (below(2)) return;
    /* Unreliable packets are freed now, and reliable ones are not. */
    node->enet->host_flush(node->host);
    print_lines();
    printf("  flushed\n");
}

static void step_send_long(Node *node, ENetPeer *peer) {
    size_t fragment = peer->mtu - 28 - (node->host->checksum ? 4 : 0);
    is_bulky = 1;
    if (below(2)) {
        size_t lengths[] = {fragment, fragment + 1, 2 * fragment, 2 * fragment + 1 + below(9000)};
        static const enet_uint32 FLAGS[] = {0, 2, 8, 10};
        size_t length = lengths[below(4)];
        /* senet sends whole what is just over a fragment, and so it arrives without this flag. */
        return send_packet(node, peer, 0, new_packet(node, length, FLAGS[below(length == fragment + 1 ? 2 : 4)]));
    }
    for (int count = 1 + below(4); count--;) {
        int channel = any_channel(peer);
        send_packet(node, peer, channel, new_packet(node, 1 + below(LONGEST), ENET_PACKET_FLAG_RELIABLE));
    }
    run_for(1000);
}

static void step_send_too_long(Node *node, ENetPeer *peer) {
    size_t limit = node->host->maximumPacketSize;
    node->host->maximumPacketSize = 200;
    send_packet(node, peer, 0, new_packet(node, 200 + below(2), ENET_PACKET_FLAG_RELIABLE));
    node->host->maximumPacketSize = limit;
}

static void step_broadcast(Node *node, ENetPeer *unused) {
    (void)unused;
    int channel = below(3);
    node->enet->host_broadcast(node->host, channel, small_packet(node, 0));
}

static void step_close(Node *node, ENetPeer *peer) {
    ENetPeer *other = peer->state == ENET_PEER_STATE_CONNECTED ? other_end(peer) : NULL;
    int how = below(4), data = 1 + below(1000);
    printf("  way %d, data %d\n", how, data);
    /* C ENet loses an unreliable packet that arrives together with the DISCONNECT. */
    send_packet(node, peer, 0, small_packet(node, ENET_PACKET_FLAG_RELIABLE));
    send_burst(node, peer, how == 1 ? ENET_PACKET_FLAG_RELIABLE : 0);
    for (int times = 1 + below(2); times--;) {
        if (how == 0) node->enet->peer_disconnect(peer, data);
        if (how == 1) node->enet->peer_disconnect_later(peer, data);
        if (how == 2) node->enet->peer_disconnect_now(peer, data);
        if (how == 3) node->enet->peer_reset(peer);
        print_lines();
        print_peer(node, peer);
        send_packet(node, peer, 0, small_packet(node, 0));
    }
    if (how != 3 || !other) return;
    other->timeoutMinimum = 1000, other->timeoutMaximum = 1500;
    run_for(900);
    /* A client on senet may hear from a server on senet that it has been forgotten. */
    if (node != server) printf("  the server's state is %d\n", other->state);
    run_for(4000);
}

/* The dial goes to a socket that never answers. */
static void step_abandon_dial(Node *node, ENetPeer *unused) {
    (void)unused;
    ENetAddress address;
    int silent = open_socket(&address), how = below(4);
    ENetPeer *peer = node->enet->host_connect(node->host, &address, 2, 0);
    if (peer) {
        run_for(10 * below(2));
        if (how == 0) node->enet->peer_disconnect(peer, 1);
        if (how == 1) node->enet->peer_disconnect_later(peer, 1);
        if (how == 2) node->enet->peer_disconnect_now(peer, 1);
        if (how == 3) node->enet->peer_timeout(peer, 0, 0, 1000), run_for(2000);
        print_peer(node, peer);
    }
    char bytes[100];
    for (ssize_t length; (length = recv(silent, bytes, sizeof bytes, 0)) > 0;)
        node->host->totalSentPackets--, node->host->totalSentData -= length;
    close(silent);
}

static void step_tune(Node *node, ENetPeer *peer) {
    server->enet->host_channel_limit(server->host, below(4) ? below(6) : 999);
    if (peer->state != ENET_PEER_STATE_CONNECTED) return;
    node->enet->peer_ping(peer);
    node->enet->peer_ping_interval(peer, 200 * below(5));
    node->enet->peer_timeout(peer, 16 * below(3), 6000 * below(2), 20000 * below(2));
    node->enet->peer_throttle_configure(peer, 1000 + below(9000), 1 + below(5), 0);
    if (below(3)) return;
    node->enet->host_bandwidth_limit(node->host, 0, below(3) * 50000000);
    run_for(1200);
}

static void step_intercept(Node *node, ENetPeer *unused) {
    (void)unused;
    enet_uint8 bytes[] = {0xFE, 0x0F, 'h', 'i', below(3)};
    ENetBuffer buffer = {bytes, sizeof bytes};
    CHECK(node->enet->socket_send(node->host->socket, &nodes[below(HOSTS)].host->address, &buffer, 1) == sizeof bytes);
    node->host->totalSentPackets++, node->host->totalSentData += sizeof bytes;
}

/* The receiver lets its events queue, and takes them in the two other ways. */
static void step_queue_events(Node *node, ENetPeer *peer) {
    if (peer->state != ENET_PEER_STATE_CONNECTED) return;
    Node *receiver = &nodes[node_at(peer->address)];
    ENetPeer *other = other_end(peer);
    send_burst(node, peer, 0);
    receiver->is_deaf = 1, run_for(200), receiver->is_deaf = 0;
    print_peer(receiver, other);
    enet_uint8 channel;
    ENetPacket *packet = receiver->enet->peer_receive(other, &channel);
    if (packet) on_packet(receiver, other, channel, packet);
    for (ENetEvent event; receiver->enet->host_check_events(receiver->host, &event) > 0;) on_event(receiver, &event);
    print_peer(receiver, other);
}

#define STEP(name)                                                                                                     \
    { #name, step_##name }
static const struct {
    const char *name;
    void (*take)(Node *, ENetPeer *);
} CHOICES[] = {
    STEP(connect), STEP(connect),   STEP(connect),       STEP(send),         STEP(send),      STEP(send),
    STEP(close),   STEP(close),     STEP(send_long),     STEP(send_long),    STEP(broadcast), STEP(queue_events),
    STEP(tune),    STEP(intercept), STEP(send_too_long), STEP(abandon_dial),
};

static void take_step(int number) {
    int choice = number < 3 ? 0 : below(COUNT(CHOICES));
    Node *node = below(2) ? server : &nodes[1 + below(HOSTS - 1)];
    ENetPeer *peer = &node->host->peers[below(node->host->peerCount)];
    if (peer->state != ENET_PEER_STATE_CONNECTED) peer = &node->host->peers[below(node->host->peerCount)];
    printf("step %d: %s at %td.%d\n", number, CHOICES[choice].name, node - nodes, peer->incomingPeerID);
    echoes = is_bulky = 0;
    CHOICES[choice].take(node, peer);
    run_for(250);
    check_totals();
    for (; kept_count > 0; kept_count--) {
        ENetPacket *packet = kept[kept_count - 1];
        printf("  kept: references %zu flags %#x\n", packet->referenceCount--, packet->flags);
        /* Both libraries free through the same allocator. */
        server->enet->packet_destroy(packet);
    }
    print_lines();
    print_fields();
}

static void set_up(Node *node, int mtu, int checksum, int compression) {
    ENetAddress address = loopback(0);
    ENetHost *host = node->host =
        node->enet->host_create(&address, node == server ? SERVER_PEERS : CLIENT_PEERS, 4, 0, 0);
    CHECK(host);
    host->mtu = mtu;
    /* 1.3.17 takes in the host's MTU only here. */
    for (size_t i = 0; i < host->peerCount; i++) node->enet->peer_reset(&host->peers[i]);
    host->checksum = checksum == 1 ? node->enet->crc32 : checksum == 2 ? own_checksum : NULL;
    host->intercept = has_intercept ? intercept : NULL;
    if (compression == 1) CHECK(node->enet->host_compress_with_range_coder(host) == 0);
    if (compression == 2)
        node->enet->host_compress(host,
                                  &(ENetCompressor){calloc(1, sizeof(int)), pack_runs, unpack_runs, destroy_runs});
}

static void run_script(int seed) {
    seed_random(seed);
    int mtu = 576 + below(900), checksum = seed % 3, compression = seed / 3 % 3;
    /* C ENet's range coder crashes on an empty packet. */
    allows_empty = compression != 1, has_intercept = seed % 2, packet_count = total_bytes = payload_bytes = 0;
    printf("seed %d: mtu %d checksum %d compression %d\n", seed, mtu, checksum, compression);
    for (int i = 0; i < HOSTS; i++) set_up(&nodes[i], mtu, checksum, compression);
    for (int step = 0; step < STEPS; step++) take_step(step);

    /* What is still queued is freed with its host. */
    step_broadcast(server, NULL);
    for (int i = 0; i < HOSTS; i++) nodes[i].enet->host_destroy(nodes[i].host);
    print_lines();
    CHECK(allocations == 0 && (compression || total_bytes > payload_bytes));
}

int main(int count, char **arguments) {
    CHECK(count > 3);
    Library libraries[] = {load(arguments[1]), load(arguments[2])};
    for (int i = 0; i < 2; i++)
        CHECK(!libraries[i].initialize_with_callbacks(ENET_VERSION,
                                                      &(ENetCallbacks){marking_malloc, marking_free, NULL}));
    for (int i = 0; i < HOSTS; i++) nodes[i].enet = &libraries[i > 0];
    for (int i = 3; i < count; i++) run_script(atoi(arguments[i]));
}
