/* senet's libenet: a ring of nodes, each the first member of what it links. */
#ifndef SENET_ENET_LIST_H
#define SENET_ENET_LIST_H

#include <stdlib.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct _ENetListNode {
    struct _ENetListNode *next, *previous;
} ENetListNode, *ENetListIterator;

typedef struct _ENetList {
    ENetListNode sentinel;
} ENetList;

#define enet_list_next(node) ((node)->next)
#define enet_list_previous(node) ((node)->previous)
#define enet_list_end(list) (&(list)->sentinel)
#define enet_list_begin(list) enet_list_next(enet_list_end(list))
#define enet_list_front(list) ((void *)enet_list_begin(list))
#define enet_list_back(list) ((void *)enet_list_previous(enet_list_end(list)))
#define enet_list_empty(list) (enet_list_begin(list) == enet_list_end(list))

/* Also makes a new list ready for use. */
void enet_list_clear(ENetList *list);
size_t enet_list_size(ENetList *list);
/* These three return the first node that they were given to place or take out. */
ENetListIterator enet_list_insert(ENetListIterator before, void *node);
ENetListIterator enet_list_move(ENetListIterator before, void *first, void *last);
void *enet_list_remove(ENetListIterator node);

#ifdef __cplusplus
}
#endif

#endif
