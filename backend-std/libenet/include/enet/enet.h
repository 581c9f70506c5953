/* senet's libenet: the interface of ENet 1.3.18, with the same names and the same layout in memory.
 *
 * Times are in milliseconds, and bandwidths in bytes a second with 0 for no limit. A function that
 * returns int gives 0 for success and a negative number for failure, unless it says otherwise.
 * One thread at a time may use a host. A member marked "unused" only keeps the others in place.
 */
#ifndef SENET_ENET_H
#define SENET_ENET_H

#include "enet/callbacks.h"
#include "enet/list.h"
#include "enet/protocol.h"
#include "enet/types.h"
#include "enet/unix.h"

#ifdef __cplusplus
extern "C" {
#endif

struct _ENetEvent;
struct _ENetHost;
struct _ENetPacket;

/* One member under the names that 1.3.17 and 1.3.18 gave it. */
#define SENET_RENAMED(earlier, later) __extension__ union { earlier; later; }

/* ---- The library ---- */

typedef enet_uint32 ENetVersion;

#define ENET_VERSION_MAJOR 1
#define ENET_VERSION_MINOR 3
#define ENET_VERSION_PATCH 18
#define ENET_VERSION_CREATE(x, y, z) ((x) << 16 | (y) << 8 | (z))
#define ENET_VERSION_GET_MAJOR(v) ((v) >> 16 & 255)
#define ENET_VERSION_GET_MINOR(v) ((v) >> 8 & 255)
#define ENET_VERSION_GET_PATCH(v) ((v) & 255)
#define ENET_VERSION ENET_VERSION_CREATE(ENET_VERSION_MAJOR, ENET_VERSION_MINOR, ENET_VERSION_PATCH)

int enet_initialize(void);
/* In place of enet_initialize. Pass ENET_VERSION. */
int enet_initialize_with_callbacks(ENetVersion version, const ENetCallbacks *allocator);
void enet_deinitialize(void);
ENetVersion enet_linked_version(void);

/* A clock that never jumps, but for enet_time_set, and that wraps. */
enet_uint32 enet_time_get(void);
void enet_time_set(enet_uint32 now);

/* ---- Addresses: IPv4 only ---- */

typedef struct _ENetAddress {
    enet_uint32 host; /* in network order */
    enet_uint16 port; /* in this machine's order */
} ENetAddress;

#define ENET_HOST_ANY 0
#define ENET_PORT_ANY 0
/* A dial to this takes the first server that answers. */
#define ENET_HOST_BROADCAST 0xFFFFFFFFU

/* The _ip forms take and give dotted numbers. The others also ask the resolver, and may block. */
int enet_address_set_host(ENetAddress *address, const char *name);
int enet_address_set_host_ip(ENetAddress *address, const char *name);
int enet_address_get_host(const ENetAddress *address, char *name, size_t capacity);
int enet_address_get_host_ip(const ENetAddress *address, char *name, size_t capacity);

/* ---- Packets ---- */

typedef enum _ENetPacketFlag {
    ENET_PACKET_FLAG_RELIABLE = 0x1,            /* sent again until it is acked */
    ENET_PACKET_FLAG_UNSEQUENCED = 0x2,         /* if unreliable, it may arrive in any order */
    ENET_PACKET_FLAG_NO_ALLOCATE = 0x4,         /* data is yours, and is neither copied nor freed */
    ENET_PACKET_FLAG_UNRELIABLE_FRAGMENT = 0x8, /* it does not turn reliable when it outgrows a datagram */
    ENET_PACKET_FLAG_SENT = 0x100               /* for freeCallback: it left, or if reliable was acked */
} ENetPacketFlag;

typedef void (*ENetPacketFreeCallback)(struct _ENetPacket *packet);

typedef struct _ENetPacket {
    /* The library destroys a packet when it brings this to 0. Add one to keep it. */
    size_t referenceCount;
    enet_uint32 flags;
    enet_uint8 *data;
    size_t dataLength;
    ENetPacketFreeCallback freeCallback; /* yours; runs just before the packet is freed */
    void *userData;                      /* yours */
} ENetPacket;

/* With null data the bytes are left for you to fill in. */
ENetPacket *enet_packet_create(const void *data, size_t length, enet_uint32 flags);
int enet_packet_resize(ENetPacket *packet, size_t length);
void enet_packet_destroy(ENetPacket *packet);

/* ---- Peers ---- */

typedef enum _ENetPeerState {
    ENET_PEER_STATE_DISCONNECTED,
    ENET_PEER_STATE_CONNECTING,
    ENET_PEER_STATE_ACKNOWLEDGING_CONNECT, /* never: a handshake takes no peer */
    ENET_PEER_STATE_CONNECTION_PENDING,    /* accepted, and its event has not been taken */
    ENET_PEER_STATE_CONNECTION_SUCCEEDED,  /* the same for a dial */
    ENET_PEER_STATE_CONNECTED,
    ENET_PEER_STATE_DISCONNECT_LATER,
    ENET_PEER_STATE_DISCONNECTING,
    ENET_PEER_STATE_ACKNOWLEDGING_DISCONNECT, /* never */
    ENET_PEER_STATE_ZOMBIE                    /* ended, and its event has not been taken */
} ENetPeerState;

typedef enum _ENetPeerFlag { ENET_PEER_FLAG_NEEDS_DISPATCH = 1, ENET_PEER_FLAG_CONTINUE_SENDING = 2 } ENetPeerFlag;

enum {
    /* What the members and arguments of these names start as. */
    ENET_HOST_DEFAULT_MTU = 1392,
    ENET_HOST_DEFAULT_MAXIMUM_PACKET_SIZE = 32 << 20,
    ENET_HOST_DEFAULT_MAXIMUM_WAITING_DATA = 32 << 20,
    ENET_PEER_DEFAULT_ROUND_TRIP_TIME = 500,
    ENET_PEER_PING_INTERVAL = 500,
    ENET_PEER_TIMEOUT_LIMIT = 32,
    ENET_PEER_TIMEOUT_MINIMUM = 5000,
    ENET_PEER_TIMEOUT_MAXIMUM = 30000,
    ENET_PEER_DEFAULT_PACKET_THROTTLE = 32,
    ENET_PEER_PACKET_THROTTLE_INTERVAL = 5000,
    ENET_PEER_PACKET_THROTTLE_ACCELERATION = 2,
    ENET_PEER_PACKET_THROTTLE_DECELERATION = 2,

    /* The value that stands for "all" in packetThrottle and in packetLoss. */
    ENET_PEER_PACKET_THROTTLE_SCALE = 32,
    ENET_PEER_PACKET_LOSS_SCALE = 65536,

    /* How often the peers' totals, and their counts of packets, start again. */
    ENET_HOST_BANDWIDTH_THROTTLE_INTERVAL = 1000,
    ENET_PEER_PACKET_LOSS_INTERVAL = 10000,

    /* Of C ENet's inside, for programs that name them. */
    ENET_HOST_RECEIVE_BUFFER_SIZE = 256 << 10,
    ENET_HOST_SEND_BUFFER_SIZE = 256 << 10,
    ENET_PEER_PACKET_THROTTLE_COUNTER = 7,
    ENET_PEER_WINDOW_SIZE_SCALE = 65536,
    ENET_PEER_RELIABLE_WINDOWS = 16,
    ENET_PEER_RELIABLE_WINDOW_SIZE = 4096,
    ENET_PEER_FREE_RELIABLE_WINDOWS = 8,
    ENET_PEER_UNSEQUENCED_WINDOWS = 64,
    ENET_PEER_UNSEQUENCED_WINDOW_SIZE = 1024,
    ENET_PEER_FREE_UNSEQUENCED_WINDOWS = 32
};

#define ENET_BUFFER_MAXIMUM 65

/* All unused. */
typedef struct _ENetChannel {
    enet_uint16 outgoingReliableSequenceNumber, outgoingUnreliableSequenceNumber;
    enet_uint16 usedReliableWindows, reliableWindows[ENET_PEER_RELIABLE_WINDOWS];
    enet_uint16 incomingReliableSequenceNumber, incomingUnreliableSequenceNumber;
    ENetList incomingReliableCommands, incomingUnreliableCommands;
} ENetChannel;

typedef struct _ENetPeer {
    ENetListNode dispatchList; /* unused */
    struct _ENetHost *host;
    enet_uint16 outgoingPeerID; /* the other end's number for this connection */
    enet_uint16 incomingPeerID; /* the index in host->peers */
    enet_uint32 connectID;      /* random, and the same at both ends */
    enet_uint8 outgoingSessionID, incomingSessionID; /* unused */
    ENetAddress address;
    void *data; /* yours; it outlasts the connection */
    ENetPeerState state;
    ENetChannel *channels;
    size_t channelCount;
    enet_uint32 incomingBandwidth, outgoingBandwidth;                           /* the other end's limits */
    enet_uint32 incomingBandwidthThrottleEpoch, outgoingBandwidthThrottleEpoch; /* unused */
    enet_uint32 incomingDataTotal, outgoingDataTotal;                           /* bytes in this second */
    enet_uint32 lastSendTime, lastReceiveTime;
    enet_uint32 nextTimeout, earliestTimeout;              /* unused */
    enet_uint32 packetLossEpoch, packetsSent, packetsLost; /* the counts are since that time */
    enet_uint32 packetLoss, packetLossVariance;
    enet_uint32 packetThrottle;                             /* the share of unreliable packets that is sent */
    enet_uint32 packetThrottleLimit, packetThrottleCounter; /* unused */
    enet_uint32 packetThrottleEpoch;

    /* You may write these seven. */
    enet_uint32 packetThrottleAcceleration, packetThrottleDeceleration, packetThrottleInterval;
    enet_uint32 pingInterval;
    enet_uint32 timeoutLimit, timeoutMinimum, timeoutMaximum;

    /* The extremes of the throttle's last interval, and of this one so far. */
    enet_uint32 lastRoundTripTime, lowestRoundTripTime, lastRoundTripTimeVariance, highestRoundTripTimeVariance;
    enet_uint32 roundTripTime, roundTripTimeVariance;
    enet_uint32 mtu;
    enet_uint32 windowSize;                     /* what C ENet would allow in flight; senet may have more */
    enet_uint32 reliableDataInTransit;          /* bytes that senet has taken and that are not acked */
    enet_uint16 outgoingReliableSequenceNumber; /* unused */
    ENetList acknowledgements;                  /* empty */
    ENetList sentReliableCommands;              /* one blank command while anything is unacked */
    SENET_RENAMED(ENetList sentUnreliableCommands, ENetList outgoingSendReliableCommands); /* empty */
    ENetList outgoingCommands;   /* one blank command while anything is queued */
    ENetList dispatchedCommands; /* empty */
    enet_uint16 flags, reserved, incomingUnsequencedGroup, outgoingUnsequencedGroup; /* unused */
    enet_uint32 unsequencedWindow[ENET_PEER_UNSEQUENCED_WINDOW_SIZE / 32];           /* unused */
    enet_uint32 eventData;
    size_t totalWaitingData; /* bytes that have arrived and that you have not taken */
} ENetPeer;

/* On success the packet is the library's. It fails if the peer is not connected, the channel does not
 * exist or the packet is too long, and never for lack of room. */
int enet_peer_send(ENetPeer *peer, enet_uint8 channel, ENetPacket *packet);
/* The peer's next packet, without an event, or null. */
ENetPacket *enet_peer_receive(ENetPeer *peer, enet_uint8 *channel);
/* 1 while a packet is queued or unacked. */
int enet_peer_has_outgoing_commands(ENetPeer *peer);
void enet_peer_ping(ENetPeer *peer);

/* In these two, 0 means the default. A silent peer is given up after `limit` round trips or so, but
 * not before `minimum` and not after `maximum`. */
void enet_peer_ping_interval(ENetPeer *peer, enet_uint32 interval);
void enet_peer_timeout(ENetPeer *peer, enet_uint32 limit, enet_uint32 minimum, enet_uint32 maximum);
/* The steps by which packetThrottle follows the round trip, at both ends. With a deceleration of 0 it drops nothing. */
void enet_peer_throttle_configure(ENetPeer *peer, enet_uint32 interval, enet_uint32 acceleration,
                                  enet_uint32 deceleration);

/*                     what is queued   the other end is told   an event follows here
 *  disconnect_later   is delivered     reliably                yes
 *  disconnect         is dropped       reliably                yes
 *  disconnect_now     is dropped       once                    no
 *  reset              is dropped       nothing                 no
 * A peer that is not connected yet is freed at once by each of them. */
void enet_peer_disconnect_later(ENetPeer *peer, enet_uint32 data);
void enet_peer_disconnect(ENetPeer *peer, enet_uint32 data);
void enet_peer_disconnect_now(ENetPeer *peer, enet_uint32 data);
void enet_peer_reset(ENetPeer *peer);

/* ---- Checksums and compression: both ends must be set alike ---- */

typedef enet_uint32 (*ENetChecksumCallback)(const ENetBuffer *buffers, size_t count);

/* The two coders return the length that they wrote, or 0 if they could not. */
typedef struct _ENetCompressor {
    void *context; /* null turns compression off */
    size_t (*compress)(void *context, const ENetBuffer *input, size_t count, size_t length, enet_uint8 *output,
                       size_t capacity);
    size_t (*decompress)(void *context, const enet_uint8 *input, size_t length, enet_uint8 *output, size_t capacity);
    void (*destroy)(void *context); /* may be null */
} ENetCompressor;

enet_uint32 enet_crc32(const ENetBuffer *buffers, size_t count);

void *enet_range_coder_create(void);
size_t enet_range_coder_compress(void *context, const ENetBuffer *input, size_t count, size_t length,
                                 enet_uint8 *output, size_t capacity);
size_t enet_range_coder_decompress(void *context, const enet_uint8 *input, size_t length, enet_uint8 *output,
                                   size_t capacity);
void enet_range_coder_destroy(void *context);

/* ---- Hosts ---- */

/* Sees each datagram first, in the host's `received` members. It returns 0 to pass it on, -1 to make the
 * service fail, or 1 to keep it; then an event that it has filled in is the service's. */
typedef int (*ENetInterceptCallback)(struct _ENetHost *host, struct _ENetEvent *event);

/* You may write the members marked "setting" at any time, and reset the totals. */
typedef struct _ENetHost {
    ENetSocket socket; /* you may wait on it, and send on it */
    ENetAddress address;
    enet_uint32 incomingBandwidth, outgoingBandwidth; /* setting */
    enet_uint32 bandwidthThrottleEpoch;               /* unused */
    enet_uint32 mtu;                                  /* setting, for later connections */
    enet_uint32 randomSeed;
    int recalculateBandwidthLimits; /* unused */
    ENetPeer *peers;
    size_t peerCount;
    size_t channelLimit; /* setting, for later clients */
    enet_uint32 serviceTime;

    /* Unused. */
    ENetList dispatchQueue;
    SENET_RENAMED(int continueSending, enet_uint32 totalQueued);
    size_t packetSize;
    enet_uint16 headerFlags;
    ENetProtocol commands[ENET_PROTOCOL_MAXIMUM_PACKET_COMMANDS];
    size_t commandCount;
    ENetBuffer buffers[ENET_BUFFER_MAXIMUM];
    size_t bufferCount;

    ENetChecksumCallback checksum; /* setting */
    ENetCompressor compressor;
    enet_uint8 packetData[2][ENET_PROTOCOL_MAXIMUM_MTU];
    ENetAddress receivedAddress;
    enet_uint8 *receivedData;
    size_t receivedDataLength;
    enet_uint32 totalSentData, totalSentPackets, totalReceivedData, totalReceivedPackets; /* of datagrams */
    ENetInterceptCallback intercept;                                                      /* setting */
    size_t connectedPeers, bandwidthLimitedPeers;
    size_t duplicatePeers;     /* setting: the most peers with one IP address */
    size_t maximumPacketSize;  /* setting, for both directions */
    size_t maximumWaitingData; /* setting: a peer with this much totalWaitingData is held back */
} ENetHost;

typedef enum _ENetEventType {
    ENET_EVENT_TYPE_NONE,
    ENET_EVENT_TYPE_CONNECT,
    ENET_EVENT_TYPE_DISCONNECT,
    ENET_EVENT_TYPE_RECEIVE
} ENetEventType;

typedef struct _ENetEvent {
    ENetEventType type;
    ENetPeer *peer;
    enet_uint8 channelID; /* of RECEIVE */
    enet_uint32 data;     /* of CONNECT and DISCONNECT: what the other end gave, or 0 */
    ENetPacket *packet;   /* of RECEIVE: yours to destroy, or to send on */
} ENetEvent;

/* A client passes no address. There are at most 4095 peers, and 0 channels means 255. */
ENetHost *enet_host_create(const ENetAddress *address, size_t peers, size_t channels, enet_uint32 incomingBandwidth,
                           enet_uint32 outgoingBandwidth);
/* Tells no peer. */
void enet_host_destroy(ENetHost *host);
/* Null if no peer is free. CONNECT or DISCONNECT follows. */
ENetPeer *enet_host_connect(ENetHost *host, const ENetAddress *address, size_t channels, enet_uint32 data);

/* Sends, receives and waits up to `timeout` for an event. 1 means that there is one. With a null `event` they queue. */
int enet_host_service(ENetHost *host, ENetEvent *event, enet_uint32 timeout);
/* The same for an event that is queued already, with no use of the socket. */
int enet_host_check_events(ENetHost *host, ENetEvent *event);
/* Sends what may go now. */
void enet_host_flush(ENetHost *host);
/* The packet is the library's, even if no peer is connected. */
void enet_host_broadcast(ENetHost *host, enet_uint8 channel, ENetPacket *packet);

/* Null turns compression off. The earlier compressor is destroyed. */
void enet_host_compress(ENetHost *host, const ENetCompressor *compressor);
int enet_host_compress_with_range_coder(ENetHost *host);
void enet_host_channel_limit(ENetHost *host, size_t channels);
void enet_host_bandwidth_limit(ENetHost *host, enet_uint32 incoming, enet_uint32 outgoing);
/* Applies the limits now, as the next service would. */
void enet_host_bandwidth_throttle(ENetHost *host);
enet_uint32 enet_host_random_seed(void);
enet_uint32 enet_host_random(ENetHost *host);

/* ---- Sockets: one system call each, which leaves its errno ---- */

typedef enum _ENetSocketType { ENET_SOCKET_TYPE_STREAM = 1, ENET_SOCKET_TYPE_DATAGRAM } ENetSocketType;

typedef enum _ENetSocketShutdown {
    ENET_SOCKET_SHUTDOWN_READ,
    ENET_SOCKET_SHUTDOWN_WRITE,
    ENET_SOCKET_SHUTDOWN_READ_WRITE
} ENetSocketShutdown;

typedef enum _ENetSocketWait {
    ENET_SOCKET_WAIT_NONE = 0,
    ENET_SOCKET_WAIT_SEND = 1,
    ENET_SOCKET_WAIT_RECEIVE = 2,
    ENET_SOCKET_WAIT_INTERRUPT = 4 /* a signal is then no failure */
} ENetSocketWait;

/* ERROR can only be read, TTL both read and set, and the rest only set. */
typedef enum _ENetSocketOption {
    ENET_SOCKOPT_NONBLOCK = 1,
    ENET_SOCKOPT_BROADCAST,
    ENET_SOCKOPT_RCVBUF,
    ENET_SOCKOPT_SNDBUF,
    ENET_SOCKOPT_REUSEADDR,
    ENET_SOCKOPT_RCVTIMEO,
    ENET_SOCKOPT_SNDTIMEO,
    ENET_SOCKOPT_ERROR,
    ENET_SOCKOPT_NODELAY,
    ENET_SOCKOPT_TTL
} ENetSocketOption;

ENetSocket enet_socket_create(ENetSocketType type);
void enet_socket_destroy(ENetSocket socket);
int enet_socket_set_option(ENetSocket socket, ENetSocketOption option, int value);
int enet_socket_get_option(ENetSocket socket, ENetSocketOption option, int *value);
int enet_socket_bind(ENetSocket socket, const ENetAddress *address);
int enet_socket_get_address(ENetSocket socket, ENetAddress *address);
/* A negative backlog means the system's most. */
int enet_socket_listen(ENetSocket socket, int backlog);
ENetSocket enet_socket_accept(ENetSocket socket, ENetAddress *address);
/* One that is still under way counts as success. */
int enet_socket_connect(ENetSocket socket, const ENetAddress *address);
int enet_socket_shutdown(ENetSocket socket, ENetSocketShutdown how);
/* These give the length, or 0 where they would block. Receiving gives -2 after a signal or a datagram too long. */
int enet_socket_send(ENetSocket socket, const ENetAddress *address, const ENetBuffer *buffers, size_t count);
int enet_socket_receive(ENetSocket socket, ENetAddress *address, ENetBuffer *buffers, size_t count);
/* `condition` holds the ENetSocketWait bits to wait for, and afterwards those that came true. */
int enet_socket_wait(ENetSocket socket, enet_uint32 *condition, enet_uint32 timeout);
/* Gives the number of sockets that are ready. */
int enet_socketset_select(ENetSocket highest, ENetSocketSet *read, ENetSocketSet *write, enet_uint32 timeout);

/* ---- C ENet's inside, which it exports too. The manual says how far senet follows it ---- */

typedef struct _ENetAcknowledgement {
    ENetListNode acknowledgementList;
    enet_uint32 sentTime;
    ENetProtocol command;
} ENetAcknowledgement;

typedef struct _ENetOutgoingCommand {
    ENetListNode outgoingCommandList;
    enet_uint16 reliableSequenceNumber, unreliableSequenceNumber;
    enet_uint32 sentTime, roundTripTimeout;
    SENET_RENAMED(enet_uint32 roundTripTimeoutLimit, enet_uint32 queueTime);
    enet_uint32 fragmentOffset;
    enet_uint16 fragmentLength, sendAttempts;
    ENetProtocol command;
    ENetPacket *packet;
} ENetOutgoingCommand;

typedef struct _ENetIncomingCommand {
    ENetListNode incomingCommandList;
    enet_uint16 reliableSequenceNumber, unreliableSequenceNumber;
    ENetProtocol command;
    enet_uint32 fragmentCount, fragmentsRemaining, *fragments;
    ENetPacket *packet;
} ENetIncomingCommand;

size_t enet_protocol_command_size(enet_uint8 command);
int enet_peer_throttle(ENetPeer *peer, enet_uint32 roundTripTime);
void enet_peer_on_connect(ENetPeer *peer);
void enet_peer_on_disconnect(ENetPeer *peer);
void enet_peer_reset_queues(ENetPeer *peer);
void enet_peer_setup_outgoing_command(ENetPeer *peer, ENetOutgoingCommand *command);
ENetOutgoingCommand *enet_peer_queue_outgoing_command(ENetPeer *peer, const ENetProtocol *command, ENetPacket *packet,
                                                      enet_uint32 offset, enet_uint16 length);
ENetIncomingCommand *enet_peer_queue_incoming_command(ENetPeer *peer, const ENetProtocol *command, const void *data,
                                                      size_t length, enet_uint32 flags, enet_uint32 fragments);
ENetAcknowledgement *enet_peer_queue_acknowledgement(ENetPeer *peer, const ENetProtocol *command, enet_uint16 sentTime);
void enet_peer_dispatch_incoming_reliable_commands(ENetPeer *peer, ENetChannel *channel, ENetIncomingCommand *queued);
void enet_peer_dispatch_incoming_unreliable_commands(ENetPeer *peer, ENetChannel *channel, ENetIncomingCommand *queued);

#undef SENET_RENAMED

#ifdef __cplusplus
}
#endif

#endif
