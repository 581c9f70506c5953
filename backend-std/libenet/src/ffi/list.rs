//! ENet's linked lists, which programs also use for their own nodes.

use std::{iter, ptr};

use crate::abi::{ENetList, ENetListNode};

/// # Safety
///
/// `node` is in a list whose nodes are all alive.
unsafe fn neighbours<'a>(node: &ENetListNode) -> (&'a ENetListNode, &'a ENetListNode) {
    // SAFETY: the caller's promise.
    unsafe { (&*node.previous.get(), &*node.next.get()) }
}

/// Puts the run from `first` to `last` in front of `position`.
///
/// # Safety
///
/// As for [`neighbours`], of `position`.
unsafe fn splice(position: &ENetListNode, first: &ENetListNode, last: &ENetListNode) {
    // SAFETY: the caller's promise.
    unsafe { neighbours(position) }.0.link(first);
    last.link(position);
}

/// Closes the gap that the run from `first` to `last` would leave.
///
/// # Safety
///
/// As for [`neighbours`], of both.
unsafe fn bypass(first: &ENetListNode, last: &ENetListNode) {
    // SAFETY: the caller's promise.
    unsafe { neighbours(first).0.link(neighbours(last).1) }
}

#[unsafe(no_mangle)]
extern "C" fn enet_list_clear(list: &ENetList) {
    list.clear();
}

#[unsafe(no_mangle)]
unsafe extern "C" fn enet_list_insert<'a>(
    position: &ENetListNode,
    node: &'a ENetListNode,
) -> &'a ENetListNode {
    // SAFETY: rule 1.
    unsafe { splice(position, node, node) };
    node
}

#[unsafe(no_mangle)]
unsafe extern "C" fn enet_list_remove(node: &ENetListNode) -> &ENetListNode {
    // SAFETY: rule 1.
    unsafe { bypass(node, node) };
    node
}

#[unsafe(no_mangle)]
unsafe extern "C" fn enet_list_move<'a>(
    position: &ENetListNode,
    first: &'a ENetListNode,
    last: &ENetListNode,
) -> &'a ENetListNode {
    // SAFETY: rule 1.
    unsafe {
        bypass(first, last);
        splice(position, first, last);
    }
    first
}

#[unsafe(no_mangle)]
unsafe extern "C" fn enet_list_size(list: &ENetList) -> usize {
    let ring = iter::successors(Some(&list.sentinel), |node| {
        // SAFETY: rule 1.
        Some(unsafe { neighbours(node) }.1)
    });
    ring.skip(1)
        .take_while(|&node| !ptr::eq(node, &list.sentinel))
        .count()
}
