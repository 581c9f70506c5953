//! Start-up, the clock and the program's allocator.

use std::ffi::{c_int, c_void};
use std::sync::{PoisonError, RwLock};

use super::guard;
use crate::abi::ENetCallbacks;
use crate::{clock, environment};

const VERSION: u32 = 0x01_03_12;
const FIRST_VERSION_WITH_CALLBACKS: u32 = 0x01_03_00;

static ALLOCATOR: RwLock<ENetCallbacks> = RwLock::new(ENetCallbacks {
    malloc: None,
    free: None,
    no_memory: None,
});

fn allocator() -> ENetCallbacks {
    *ALLOCATOR.read().unwrap_or_else(PoisonError::into_inner)
}

#[unsafe(no_mangle)]
extern "C" fn enet_initialize() -> c_int {
    guard(-1, || {
        environment::start_log();
        0
    })
}

#[unsafe(no_mangle)]
extern "C" fn enet_initialize_with_callbacks(version: u32, given: Option<&ENetCallbacks>) -> c_int {
    let Some(given) = given.filter(|given| {
        version >= FIRST_VERSION_WITH_CALLBACKS && given.malloc.is_some() == given.free.is_some()
    }) else {
        return -1;
    };
    let earlier = allocator();
    *ALLOCATOR.write().unwrap_or_else(PoisonError::into_inner) = ENetCallbacks {
        malloc: given.malloc.or(earlier.malloc),
        free: given.free.or(earlier.free),
        no_memory: given.no_memory.or(earlier.no_memory),
    };
    enet_initialize()
}

/// There is nothing to undo: programs go on to destroy packets, so the allocator stays.
#[unsafe(no_mangle)]
extern "C" fn enet_deinitialize() {}

#[unsafe(no_mangle)]
extern "C" fn enet_linked_version() -> u32 {
    VERSION
}

#[unsafe(no_mangle)]
extern "C" fn enet_time_get() -> u32 {
    guard(0, || clock::millis(clock::now()))
}

#[unsafe(no_mangle)]
extern "C" fn enet_time_set(millis: u32) {
    guard((), || clock::set_millis(millis));
}

#[unsafe(no_mangle)]
pub extern "C" fn enet_malloc(size: usize) -> *mut c_void {
    let allocator = allocator();
    // SAFETY: rule 4.
    let memory = unsafe { allocator.malloc.unwrap_or(libc::malloc)(size) };
    if memory.is_null() {
        match allocator.no_memory {
            // SAFETY: rule 4.
            Some(no_memory) => unsafe { no_memory() },
            None => std::process::abort(),
        }
    }
    memory
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn enet_free(memory: *mut c_void) {
    // SAFETY: rule 4, and the caller's promise that `memory` is from `enet_malloc`.
    unsafe { allocator().free.unwrap_or(libc::free)(memory) }
}
