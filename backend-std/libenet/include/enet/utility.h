/* senet's libenet: arithmetic. An argument may be evaluated twice. */
#ifndef SENET_ENET_UTILITY_H
#define SENET_ENET_UTILITY_H

#include <stddef.h>

#define ENET_MIN(a, b) ((b) < (a) ? (b) : (a))
#define ENET_MAX(a, b) ((b) < (a) ? (a) : (b))
#define ENET_DIFFERENCE(a, b) (ENET_MAX(a, b) - ENET_MIN(a, b))
#define ENET_OFFSETOF(type, member) offsetof(type, member)

#endif
