/* What the C tests and the benchmark share: two libraries in one process, and a clock that the program moves.
 * Link with -rdynamic, so that the libraries read this clock. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <enet/enet.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <time.h>

#define CHECK(condition)                                                                                               \
    ((condition) ? (void)0 : (fprintf(stderr, "%s:%d: failed: %s\n", __FILE__, __LINE__, #condition), exit(1)))
#define COUNT(array) ((int)(sizeof(array) / sizeof *(array)))

/* ---- Libraries ---- */

#define FUNCTIONS(F)                                                                                                   \
    F(initialize_with_callbacks) F(crc32) F(socket_send) F(malloc)                                                     \
    F(packet_create) F(packet_destroy)                                                                                 \
    F(host_create) F(host_destroy) F(host_connect) F(host_service) F(host_check_events) F(host_flush)                  \
    F(host_broadcast) F(host_compress) F(host_compress_with_range_coder) F(host_channel_limit) F(host_bandwidth_limit) \
    F(peer_send) F(peer_receive) F(peer_ping) F(peer_ping_interval) F(peer_timeout) F(peer_throttle_configure)         \
    F(peer_disconnect) F(peer_disconnect_later) F(peer_disconnect_now) F(peer_reset)                                   \
    F(peer_queue_outgoing_command) F(peer_setup_outgoing_command)

typedef struct {
#define MEMBER(name) __typeof__(enet_##name) *name;
    FUNCTIONS(MEMBER)
    void *handle;
} Library;

static Library load(const char *path) {
    Library library = {.handle = dlopen(path, RTLD_NOW | RTLD_LOCAL)};
    if (!library.handle) fprintf(stderr, "%s\n", dlerror()), exit(1);
#define LOOK_UP(name) CHECK(library.name = dlsym(library.handle, "enet_" #name));
    FUNCTIONS(LOOK_UP)
    return library;
}

static ENetAddress loopback(enet_uint16 port) {
    return (ENetAddress){.host = htonl(INADDR_LOOPBACK), .port = port};
}

/* A UDP socket on a free port of loopback, which does not block. */
static inline int open_socket(ENetAddress *address) {
    struct sockaddr_in local = {.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    socklen_t length = sizeof local;
    int fd = socket(AF_INET, SOCK_DGRAM | SOCK_NONBLOCK, 0);
    CHECK(!bind(fd, (struct sockaddr *)&local, length) && !getsockname(fd, (struct sockaddr *)&local, &length));
    *address = loopback(ntohs(local.sin_port));
    return fd;
}

/* ---- Time ---- */

static int uses_real_time;
static uint64_t virtual_micros = 1000000000;

int clock_gettime(clockid_t clock, struct timespec *time) {
    static int (*real)(clockid_t, struct timespec *);
    if (!real) real = dlsym(RTLD_NEXT, "clock_gettime");
    if (uses_real_time) return real(clock, time);
    *time = (struct timespec){virtual_micros / 1000000, virtual_micros % 1000000 * 1000};
    return 0;
}

int gettimeofday(struct timeval *time, void *zone) {
    struct timespec now;
    (void)zone;
    clock_gettime(CLOCK_REALTIME, &now);
    *time = (struct timeval){now.tv_sec, now.tv_nsec / 1000};
    return 0;
}

/* ---- Random numbers ---- */

static unsigned short random_state[3];

static inline void seed_random(unsigned seed) {
    random_state[0] = 0x330E, random_state[1] = seed, random_state[2] = seed * 40503;
}

static inline int below(int limit) {
    return erand48(random_state) * limit;
}
