/* senet's libenet: datagrams as they travel, for an intercept that looks into them. Integers are big-endian. */
#ifndef SENET_ENET_PROTOCOL_H
#define SENET_ENET_PROTOCOL_H

#include "enet/types.h"

#define ENET_PACKED __attribute__((packed))

enum {
    ENET_PROTOCOL_MINIMUM_CHANNEL_COUNT = 1,
    ENET_PROTOCOL_MAXIMUM_CHANNEL_COUNT = 255,
    ENET_PROTOCOL_MINIMUM_MTU = 576,
    ENET_PROTOCOL_MAXIMUM_MTU = 4096,
    ENET_PROTOCOL_MINIMUM_WINDOW_SIZE = 1 << 12,
    ENET_PROTOCOL_MAXIMUM_WINDOW_SIZE = 1 << 16,
    ENET_PROTOCOL_MAXIMUM_FRAGMENT_COUNT = 1 << 20,
    /* Also stands for "no peer yet". */
    ENET_PROTOCOL_MAXIMUM_PEER_ID = 4095,
    /* C ENet's limit on what it sends. senet may put more in a datagram. */
    ENET_PROTOCOL_MAXIMUM_PACKET_COMMANDS = 32
};

typedef enum _ENetProtocolFlag {
    /* In a datagram's peerID. */
    ENET_PROTOCOL_HEADER_SESSION_SHIFT = 12,
    ENET_PROTOCOL_HEADER_SESSION_MASK = 0x3000,
    ENET_PROTOCOL_HEADER_FLAG_COMPRESSED = 0x4000,
    ENET_PROTOCOL_HEADER_FLAG_SENT_TIME = 0x8000,
    ENET_PROTOCOL_HEADER_FLAG_MASK = 0xC000,
    /* In a command's first byte. */
    ENET_PROTOCOL_COMMAND_FLAG_UNSEQUENCED = 0x40,
    ENET_PROTOCOL_COMMAND_FLAG_ACKNOWLEDGE = 0x80
} ENetProtocolFlag;

/* Two senet ends also use kind 13, for their extensions. */
typedef enum _ENetProtocolCommand {
    ENET_PROTOCOL_COMMAND_NONE,
    ENET_PROTOCOL_COMMAND_ACKNOWLEDGE,
    ENET_PROTOCOL_COMMAND_CONNECT,
    ENET_PROTOCOL_COMMAND_VERIFY_CONNECT,
    ENET_PROTOCOL_COMMAND_DISCONNECT,
    ENET_PROTOCOL_COMMAND_PING,
    ENET_PROTOCOL_COMMAND_SEND_RELIABLE,
    ENET_PROTOCOL_COMMAND_SEND_UNRELIABLE,
    ENET_PROTOCOL_COMMAND_SEND_FRAGMENT,
    ENET_PROTOCOL_COMMAND_SEND_UNSEQUENCED,
    ENET_PROTOCOL_COMMAND_BANDWIDTH_LIMIT,
    ENET_PROTOCOL_COMMAND_THROTTLE_CONFIGURE,
    ENET_PROTOCOL_COMMAND_SEND_UNRELIABLE_FRAGMENT,
    ENET_PROTOCOL_COMMAND_COUNT,
    ENET_PROTOCOL_COMMAND_MASK = 15
} ENetProtocolCommand;

/* sentTime is there only with its flag. */
typedef struct ENET_PACKED _ENetProtocolHeader {
    enet_uint16 peerID, sentTime;
} ENetProtocolHeader;

typedef struct ENET_PACKED _ENetProtocolCommandHeader {
    enet_uint8 command, channelID;
    enet_uint16 reliableSequenceNumber;
} ENetProtocolCommandHeader;

#define SENET_COMMAND(name, members)                                                                                   \
    typedef struct ENET_PACKED _ENetProtocol##name {                                                                   \
        ENetProtocolCommandHeader header;                                                                              \
        members                                                                                                        \
    } ENetProtocol##name
#define SENET_BANDWIDTH enet_uint32 incomingBandwidth; enet_uint32 outgoingBandwidth;
#define SENET_THROTTLE                                                                                                 \
    enet_uint32 packetThrottleInterval; enet_uint32 packetThrottleAcceleration; enet_uint32 packetThrottleDeceleration;
#define SENET_PARAMETERS                                                                                               \
    enet_uint16 outgoingPeerID; enet_uint8 incomingSessionID; enet_uint8 outgoingSessionID;                            \
    enet_uint32 mtu; enet_uint32 windowSize; enet_uint32 channelCount;                                                 \
    SENET_BANDWIDTH SENET_THROTTLE enet_uint32 connectID;

/* These define ENetProtocolConnect and so on. A payload of dataLength bytes follows each Send. */
SENET_COMMAND(Connect, SENET_PARAMETERS enet_uint32 data;);
SENET_COMMAND(VerifyConnect, SENET_PARAMETERS);
SENET_COMMAND(BandwidthLimit, SENET_BANDWIDTH);
SENET_COMMAND(ThrottleConfigure, SENET_THROTTLE);
SENET_COMMAND(Disconnect, enet_uint32 data;);
SENET_COMMAND(Ping, /* nothing more */);
SENET_COMMAND(Acknowledge, enet_uint16 receivedReliableSequenceNumber; enet_uint16 receivedSentTime;);
SENET_COMMAND(SendReliable, enet_uint16 dataLength;);
SENET_COMMAND(SendUnreliable, enet_uint16 unreliableSequenceNumber; enet_uint16 dataLength;);
SENET_COMMAND(SendUnsequenced, enet_uint16 unsequencedGroup; enet_uint16 dataLength;);
SENET_COMMAND(SendFragment, enet_uint16 startSequenceNumber; enet_uint16 dataLength; enet_uint32 fragmentCount;
              enet_uint32 fragmentNumber; enet_uint32 totalLength; enet_uint32 fragmentOffset;);

#undef SENET_COMMAND
#undef SENET_BANDWIDTH
#undef SENET_THROTTLE
#undef SENET_PARAMETERS

typedef union ENET_PACKED _ENetProtocol {
    ENetProtocolCommandHeader header;
    ENetProtocolConnect connect;
    ENetProtocolVerifyConnect verifyConnect;
    ENetProtocolBandwidthLimit bandwidthLimit;
    ENetProtocolThrottleConfigure throttleConfigure;
    ENetProtocolDisconnect disconnect;
    ENetProtocolPing ping;
    ENetProtocolAcknowledge acknowledge;
    ENetProtocolSendReliable sendReliable;
    ENetProtocolSendUnreliable sendUnreliable;
    ENetProtocolSendUnsequenced sendUnsequenced;
    ENetProtocolSendFragment sendFragment;
} ENetProtocol;

#endif
