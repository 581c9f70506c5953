/* senet's libenet: comparing values of enet_time_get(), which wrap. They must lie within a day. */
#ifndef SENET_ENET_TIME_H
#define SENET_ENET_TIME_H

#define ENET_TIME_OVERFLOW (24 * 60 * 60 * 1000)

#define ENET_TIME_LESS(x, y) ((x) - (y) >= ENET_TIME_OVERFLOW)
#define ENET_TIME_GREATER(x, y) ENET_TIME_LESS(y, x)
#define ENET_TIME_LESS_EQUAL(x, y) (!ENET_TIME_LESS(y, x))
#define ENET_TIME_GREATER_EQUAL(x, y) (!ENET_TIME_LESS(x, y))
#define ENET_TIME_DIFFERENCE(x, y) (ENET_TIME_LESS(x, y) ? (y) - (x) : (x) - (y))

#endif
