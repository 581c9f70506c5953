/* Usage: bench SERVER_LIBRARY CLIENT_LIBRARY WORKLOAD NUMBER SEED
 * An ordinary ENet program, which prints one figure:
 *   delay LOSS      the 99th percentile of the server's packets' delay in ms, with LOSS percent lost each way
 *   share FRAME     the percentage of a long link that a download gets, with both ends serviced every FRAME ms
 *   tick SECONDS    the CPU ms a second of a server that wakes 30 times a second, for 500 clients
 *   wait SECONDS    the same for one that sleeps in enet_host_service, and whose clients' inputs are reliable
 * The first two run on virtual time, through a simulated link between real sockets. */
#include "../tests/harness.h"
#include <sys/mman.h>
#include <sys/wait.h>

typedef struct {
    Library enet;
    ENetHost *host;
    ENetPeer *peer;
} End;

static End server, client;
static enet_uint8 zeros[1 << 16];

static uint64_t now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * 1000000ull + time.tv_nsec / 1000;
}

static void send_bytes(End *end, ENetPeer *peer, const void *bytes, size_t length, enet_uint32 flags) {
    CHECK(end->enet.peer_send(peer, 0, end->enet.packet_create(bytes, length, flags)) == 0);
}

/* ---- The link ---- */

enum { HORIZON = 1024, IP_AND_UDP = 28 };

typedef struct Datagram {
    struct Datagram *next;
    size_t length;
    char bytes[];
} Datagram;

/* What one end sends to `socket` leaves the other direction's socket, later. */
typedef struct {
    int socket;
    ENetAddress address;
    double busy_until;
    Datagram *first[HORIZON], *last[HORIZON]; /* by the millisecond in which they arrive */
} Direction;

static Direction up, down;
static struct {
    int loss_percent, delay, jitter; /* microseconds, one way */
    double bytes_per_micro, queue_bytes;
} path;

static void enter_link(Direction *direction) {
    char bytes[4096];
    for (ssize_t length; (length = recv(direction->socket, bytes, sizeof bytes, 0)) > 0;) {
        double start = direction->busy_until > now() ? direction->busy_until : now();
        if ((start - now()) * path.bytes_per_micro + length > path.queue_bytes) continue;
        direction->busy_until = start + (length + IP_AND_UDP) / path.bytes_per_micro;
        if (below(100) < path.loss_percent) continue;
        uint64_t arrival = direction->busy_until + path.delay - path.jitter + below(2 * path.jitter);
        int slot = (arrival + 500) / 1000 % HORIZON;
        Datagram *datagram = calloc(1, sizeof *datagram + length);
        memcpy(datagram->bytes, bytes, datagram->length = length);
        *(direction->first[slot] ? &direction->last[slot]->next : &direction->first[slot]) = datagram;
        direction->last[slot] = datagram;
    }
}

static void leave_link(Direction *direction, int socket, End *to) {
    for (Datagram **first = &direction->first[now() / 1000 % HORIZON], *datagram; (datagram = *first);) {
        to->enet.socket_send(socket, &to->host->address, &(ENetBuffer){datagram->bytes, datagram->length}, 1);
        *first = datagram->next, free(datagram);
    }
}

/* Moves time on by `millis`, and services both ends once. */
static void run_frame(int millis, void (*on_packet)(ENetPacket *)) {
    while (millis--) {
        enter_link(&up), enter_link(&down);
        virtual_micros += 1000;
        leave_link(&up, down.socket, &server), leave_link(&down, up.socket, &client);
    }
    End *ends[] = {&server, &client};
    for (int i = 0; i < 2; i++)
        for (ENetEvent event; ends[i]->enet.host_service(ends[i]->host, &event, 0) > 0;) {
            CHECK(event.type != ENET_EVENT_TYPE_DISCONNECT);
            /* C ENet would give up on the worst links, which would hide its delays. */
            if (event.type == ENET_EVENT_TYPE_CONNECT)
                ends[i]->enet.peer_timeout(ends[i]->peer = event.peer, 0, 600000, 600000);
            if (event.packet && ends[i] == &client) on_packet(event.packet);
            ends[i]->enet.packet_destroy(event.packet);
        }
}

static void connect_through_link(void) {
    ENetAddress any = loopback(0);
    up.socket = open_socket(&up.address), down.socket = open_socket(&down.address);
    CHECK(!setsockopt(down.socket, SOL_SOCKET, SO_RCVBUF, &(int){4 << 20}, sizeof(int)));
    CHECK((server.host = server.enet.host_create(&any, 1, 1, 0, 0)) &&
          (client.host = client.enet.host_create(&any, 1, 1, 0, 0)));
    client.enet.host_connect(client.host, &up.address, 1, 0);
    while (!server.peer || !client.peer) run_frame(1, NULL);
}

/* ---- Delay under loss: 60 reliable packets of 64 bytes a second each way, over 50 +- 5 ms ---- */

enum { SAMPLES = 60 * 60 };
static int delays[SAMPLES], samples;

static void note_delay(ENetPacket *packet) {
    uint64_t sent;
    memcpy(&sent, packet->data, sizeof sent);
    if (samples < SAMPLES) delays[samples++] = (now() - sent) / 1000;
}

static int ascending(const void *a, const void *b) {
    return *(const int *)a - *(const int *)b;
}

static double delay(int loss_percent) {
    path.delay = 50000, path.jitter = 5000, path.bytes_per_micro = 125, path.queue_bytes = 1e6;
    connect_through_link();
    path.loss_percent = loss_percent;
    for (int millis = 0; samples < SAMPLES; millis++) {
        uint64_t packet[8] = {now()};
        if (millis * 60 % 1000 < 60) {
            send_bytes(&server, server.peer, packet, sizeof packet, ENET_PACKET_FLAG_RELIABLE),
                server.enet.host_flush(server.host);
            send_bytes(&client, client.peer, packet, sizeof packet, ENET_PACKET_FLAG_RELIABLE),
                client.enet.host_flush(client.host);
        }
        run_frame(1, note_delay);
    }
    qsort(delays, SAMPLES, sizeof *delays, ascending);
    return delays[SAMPLES * 99 / 100];
}

/* ---- A long link: 16 MiB in packets of 64 KiB, over 50 Mbit/s with a round trip of 100 ms ---- */

enum { DOWNLOAD = 16 << 20 };
static size_t downloaded;

static void note_length(ENetPacket *packet) {
    downloaded += packet->dataLength;
}

static double share(int frame) {
    path.delay = 50000, path.bytes_per_micro = 6.25, path.queue_bytes = 625000;
    connect_through_link();
    uint64_t start = now();
    for (size_t sent = 0; sent < DOWNLOAD; sent += sizeof zeros)
        send_bytes(&server, server.peer, zeros, sizeof zeros, ENET_PACKET_FLAG_RELIABLE);
    while (downloaded < DOWNLOAD) run_frame(frame, note_length);
    return 100 * DOWNLOAD / path.bytes_per_micro / (now() - start);
}

/* ---- A server's CPU: each client sends 32 bytes a tick, and gets an unreliable snapshot of 100 ---- */

enum { CLIENTS = 500, TICK = 1000000 / 30 };

/* In memory that both processes see. */
static volatile struct {
    long inputs_sent, snapshots_received;
    int is_over;
} * shared;

static void sleep_until(uint64_t time) {
    clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &(struct timespec){time / 1000000, time % 1000000 * 1000}, NULL);
}

static void run_clients(enet_uint32 flags, pid_t parent) {
    static ENetHost *hosts[CLIENTS];
    uint64_t start = now();
    for (long turn = 0; !shared->is_over && getppid() == parent; turn++) {
        ENetHost *host = hosts[turn % CLIENTS];
        sleep_until(start + turn * TICK / CLIENTS);
        if (!host) {
            CHECK(host = hosts[turn] = client.enet.host_create(NULL, 1, 1, 0, 0));
            client.enet.host_connect(host, &server.host->address, 1, 0);
        }
        if (host->peers->state == ENET_PEER_STATE_CONNECTED)
            send_bytes(&client, host->peers, zeros, 32, flags), shared->inputs_sent++;
        for (ENetEvent event; client.enet.host_service(host, &event, 0) > 0; client.enet.packet_destroy(event.packet)) {
            /* So that both servers do the same work, however late this machine runs them. */
            if (event.type == ENET_EVENT_TYPE_CONNECT) client.enet.peer_throttle_configure(event.peer, 5000, 32, 0);
            shared->snapshots_received += event.packet != NULL;
        }
    }
    _exit(0);
}

static long inputs_received, snapshots_sent;

static void serve(int ticks, int waits) {
    for (uint64_t due = now() + TICK; ticks--; due += TICK) {
        if (!waits) sleep_until(due);
        for (ENetEvent event;; server.enet.packet_destroy(event.packet)) {
            uint64_t time = now();
            if (server.enet.host_service(server.host, &event, time < due ? (due - time + 999) / 1000 : 0) <= 0) break;
            inputs_received += event.packet != NULL;
        }
        for (ENetPeer *peer = server.host->peers; peer < server.host->peers + CLIENTS; peer++)
            if (peer->state == ENET_PEER_STATE_CONNECTED) send_bytes(&server, peer, zeros, 100, 0), snapshots_sent++;
        server.enet.host_flush(server.host);
    }
}

static double cpu_millis(void) {
    struct timespec time;
    clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &time);
    return time.tv_sec * 1e3 + time.tv_nsec / 1e6;
}

static double server_cpu(int seconds, int waits) {
    ENetAddress any = loopback(0);
    uses_real_time = 1;
    shared = mmap(NULL, sizeof *shared, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    CHECK(shared != MAP_FAILED && (server.host = server.enet.host_create(&any, CLIENTS, 1, 0, 0)));
    /* Room for a tick's inputs, which C ENet's own buffer lacks. */
    CHECK(!setsockopt(server.host->socket, SOL_SOCKET, SO_RCVBUF, &(int){4 << 20}, sizeof(int)));
    pid_t parent = getpid();
    if (!fork()) run_clients(waits ? ENET_PACKET_FLAG_RELIABLE : 0, parent);
    for (int tries = 0; server.host->connectedPeers < CLIENTS; tries++) CHECK(tries < 60), serve(15, waits);
    serve(15, waits);

    long missing = shared->inputs_sent - inputs_received + snapshots_sent - shared->snapshots_received;
    double cpu = cpu_millis();
    serve(30 * seconds, waits);
    cpu = cpu_millis() - cpu;
    missing = shared->inputs_sent - inputs_received + snapshots_sent - shared->snapshots_received - missing;
    shared->is_over = 1, wait(NULL);
    /* A tick's worth each way may be on its way. */
    if (missing > 2 * CLIENTS) fprintf(stderr, "bench: %ld packets were late or lost; is the machine busy?\n", missing);
    return cpu / seconds;
}

int main(int count, char **arguments) {
    CHECK(count == 6);
    server.enet = load(arguments[1]), client.enet = load(arguments[2]);
    const char *workload = arguments[3];
    int number = atoi(arguments[4]), waits = !strcmp(workload, "wait");
    seed_random(atoi(arguments[5]));
    if (!strcmp(workload, "delay")) printf("%.0f\n", delay(number));
    else if (!strcmp(workload, "share")) printf("%.0f\n", share(number));
    else CHECK(waits || !strcmp(workload, "tick")), printf("%.0f\n", server_cpu(number, waits));
}
