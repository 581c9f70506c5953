/* senet's libenet: integers of fixed width. */
#ifndef SENET_ENET_TYPES_H
#define SENET_ENET_TYPES_H

#include <stdint.h>

typedef uint8_t enet_uint8;
typedef uint16_t enet_uint16;
typedef uint32_t enet_uint32;

#endif
