/* A libenet host on 127.0.0.1, scripted over stdin and stdout. src/libenet.rs drives it.
 *
 * Arguments: PEERS CHANNELS MTU CHECKSUM COMPRESS ECHO PATIENT
 * In:   connect PORT CHANNELS DATA
 *       send PEER CHANNEL FLAGS LENGTH, then that many bytes
 *       disconnect PEER DATA | disconnect_later PEER DATA | disconnect_now PEER DATA
 * Out:  listening PORT
 *       connected PEER DATA | disconnected PEER DATA
 *       message PEER CHANNEL FLAGS LENGTH, then that many bytes
 * It exits when stdin ends.
 */
#include <enet/enet.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>

enum { PATIENCE_MS = 120000, TICK_MS = 2 };

static ENetHost *host;
static int echo, patient;

static void require(int condition, const char *what) {
    if (!condition) {
        fprintf(stderr, "libenet peer: cannot %s\n", what);
        exit(1);
    }
}

static ENetAddress loopback(unsigned port) {
    ENetAddress address = {.port = port};
    enet_address_set_host_ip(&address, "127.0.0.1");
    return address;
}

static ENetPeer *peer_at(unsigned index) {
    require(index < host->peerCount, "find that peer");
    return &host->peers[index];
}

static void set_patience(ENetPeer *peer) {
    if (patient)
        enet_peer_timeout(peer, 0, PATIENCE_MS, PATIENCE_MS);
}

static void obey(const char *line) {
    unsigned index, port, channel, flags, length, data;
    if (sscanf(line, "connect %u %u %u", &port, &channel, &data) == 3) {
        ENetAddress address = loopback(port);
        ENetPeer *peer = enet_host_connect(host, &address, channel, data);
        require(peer != NULL, "connect");
        set_patience(peer);
    } else if (sscanf(line, "send %u %u %u %u", &index, &channel, &flags, &length) == 4) {
        ENetPacket *packet = enet_packet_create(NULL, length, flags);
        require(packet && fread(packet->data, 1, length, stdin) == length, "read a payload");
        require(enet_peer_send(peer_at(index), channel, packet) == 0, "send");
    } else if (sscanf(line, "disconnect_later %u %u", &index, &data) == 2) {
        enet_peer_disconnect_later(peer_at(index), data);
    } else if (sscanf(line, "disconnect_now %u %u", &index, &data) == 2) {
        enet_peer_disconnect_now(peer_at(index), data);
    } else {
        require(sscanf(line, "disconnect %u %u", &index, &data) == 2, "understand a command");
        enet_peer_disconnect(peer_at(index), data);
    }
}

static void report(const ENetEvent *event) {
    unsigned index = event->peer - host->peers;
    if (event->type == ENET_EVENT_TYPE_CONNECT) {
        set_patience(event->peer);
        printf("connected %u %u\n", index, event->data);
    } else if (event->type == ENET_EVENT_TYPE_DISCONNECT) {
        printf("disconnected %u %u\n", index, event->data);
    } else {
        ENetPacket *packet = event->packet;
        printf("message %u %u %u %zu\n", index, event->channelID, packet->flags, packet->dataLength);
        fwrite(packet->data, 1, packet->dataLength, stdout);
        if (!echo || enet_peer_send(event->peer, event->channelID, packet) != 0)
            enet_packet_destroy(packet);
    }
}

int main(int argc, char **argv) {
    require(argc == 8, "read the arguments");
    require(enet_initialize() == 0, "initialise");
    ENetAddress address = loopback(0);
    host = enet_host_create(&address, atoi(argv[1]), atoi(argv[2]), 0, 0);
    require(host != NULL, "create a host");
    host->mtu = atoi(argv[3]);
    for (size_t index = 0; index < host->peerCount; index++)
        host->peers[index].mtu = host->mtu;
    if (atoi(argv[4]))
        host->checksum = enet_crc32;
    if (atoi(argv[5]))
        require(enet_host_compress_with_range_coder(host) == 0, "compress");
    echo = atoi(argv[6]);
    patient = atoi(argv[7]);

    /* poll() cannot see what stdio has buffered. */
    setvbuf(stdin, NULL, _IONBF, 0);
    printf("listening %u\n", host->address.port);
    for (;;) {
        fflush(stdout);
        struct pollfd inputs[] = {{.fd = 0, .events = POLLIN}, {.fd = host->socket, .events = POLLIN}};
        poll(inputs, 2, TICK_MS);
        if (inputs[0].revents) {
            char line[80];
            if (!fgets(line, sizeof line, stdin))
                return 0;
            obey(line);
        }
        ENetEvent event;
        while (enet_host_service(host, &event, 0) > 0)
            report(&event);
    }
}
