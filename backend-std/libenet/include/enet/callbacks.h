/* senet's libenet: the allocator of packets. */
#ifndef SENET_ENET_CALLBACKS_H
#define SENET_ENET_CALLBACKS_H

#include "enet/unix.h"

#ifdef __cplusplus
extern "C" {
#endif

/* A null member keeps what was there. Give malloc and free together. */
typedef struct _ENetCallbacks {
    void *(*malloc)(size_t size);
    void (*free)(void *memory);
    /* Runs when malloc gives null. By default it aborts; if it returns, the call that needed room fails. */
    void (*no_memory)(void);
} ENetCallbacks;

void *enet_malloc(size_t size);
void enet_free(void *memory);

#ifdef __cplusplus
}
#endif

#endif
