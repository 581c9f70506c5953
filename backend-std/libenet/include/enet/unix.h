/* senet's libenet: what comes from the system. */
#ifndef SENET_ENET_UNIX_H
#define SENET_ENET_UNIX_H

/* Programs count on getting all of these through enet.h. */
#include <arpa/inet.h>
#include <netinet/in.h>
#include <stdlib.h>
#include <sys/select.h>
#include <sys/socket.h>
#include <sys/time.h>
#include <sys/types.h>
#include <unistd.h>

#define ENET_API extern
#define ENET_CALLBACK

#define ENET_HOST_TO_NET_16(n) (htons(n))
#define ENET_HOST_TO_NET_32(n) (htonl(n))
#define ENET_NET_TO_HOST_16(n) (ntohs(n))
#define ENET_NET_TO_HOST_32(n) (ntohl(n))

/* A file descriptor. */
typedef int ENetSocket;
#define ENET_SOCKET_NULL (-1)

/* Laid out as struct iovec. */
typedef struct {
    void *data;
    size_t dataLength;
} ENetBuffer;

typedef fd_set ENetSocketSet;
#define ENET_SOCKETSET_EMPTY(set) FD_ZERO(&(set))
#define ENET_SOCKETSET_ADD(set, fd) FD_SET(fd, &(set))
#define ENET_SOCKETSET_REMOVE(set, fd) FD_CLR(fd, &(set))
#define ENET_SOCKETSET_CHECK(set, fd) FD_ISSET(fd, &(set))

#endif
