//! Packets, in the program's allocator, and the handles by which the rest of the crate holds them.

use std::cell::Cell;
use std::ffi::{c_int, c_void};
use std::mem::ManuallyDrop;
use std::ops::Deref;
use std::ptr::{self, NonNull};

use super::global::{enet_free, enet_malloc};
use super::{elements, status};
use crate::abi::{ENetPacket, flag};

/// A packet that is alive for as long as this is used: during one call, or inside one of the
/// owning handles below.
#[repr(transparent)]
pub struct Packet(NonNull<ENetPacket>);

impl Packet {
    /// # Safety
    ///
    /// `packet` is null, or outlives the result.
    pub(super) unsafe fn from_raw(packet: *mut ENetPacket) -> Option<Self> {
        NonNull::new(packet).map(Self)
    }

    pub fn bytes(&self) -> &[u8] {
        // SAFETY: rule 1 for the two fields, and rule 3 keeps the bytes still while they are read.
        unsafe { elements(self.data.get(), self.data_length.get()) }
    }

    /// Adds `count` to the packet's references, until the result is dropped.
    pub fn reference(&self, count: usize) -> Reference {
        self.reference_count
            .update(|references| references.wrapping_add(count));
        Reference {
            packet: Self(self.0),
            count,
            is_sent: false,
        }
    }
}

impl Deref for Packet {
    type Target = ENetPacket;

    fn deref(&self) -> &ENetPacket {
        // SAFETY: rules 1 and 2.
        unsafe { self.0.as_ref() }
    }
}

/// A share in a packet that the program has sent. Dropping the last one runs its free callback.
pub struct Reference {
    packet: Packet,
    count: usize,
    is_sent: bool,
}

impl Reference {
    /// Has the packet flagged as sent, if this turns out to be its last reference.
    pub fn sent(mut self) -> Self {
        self.is_sent = true;
        self
    }
}

impl Deref for Reference {
    type Target = Packet;

    fn deref(&self) -> &Packet {
        &self.packet
    }
}

impl Drop for Reference {
    fn drop(&mut self) {
        self.reference_count
            .update(|references| references.wrapping_sub(self.count));
        if self.reference_count.get() == 0 {
            if self.is_sent {
                self.flags.update(|flags| flags | flag::SENT);
            }
            // SAFETY: nobody else refers to it, and this handle is not used again.
            unsafe { enet_packet_destroy(Some(Packet(self.packet.0))) }
        }
    }
}

/// A packet that has arrived, and that the program has not yet been given.
pub struct OwnedPacket(Packet);

impl OwnedPacket {
    /// Gives `None` if the program's allocator has no room.
    pub fn new(bytes: &[u8], flags: u32) -> Option<Self> {
        let flags = flags & !flag::NO_ALLOCATE;
        // SAFETY: the pointer and length are a slice's, which is copied.
        unsafe { enet_packet_create(bytes.as_ptr().cast(), bytes.len(), flags) }.map(Self)
    }

    pub fn into_raw(self) -> *mut ENetPacket {
        ManuallyDrop::new(self).0.0.as_ptr()
    }
}

impl Deref for OwnedPacket {
    type Target = Packet;

    fn deref(&self) -> &Packet {
        &self.0
    }
}

impl Drop for OwnedPacket {
    fn drop(&mut self) {
        // SAFETY: this is its only handle, and is not used again.
        unsafe { enet_packet_destroy(Some(Packet(self.0.0))) }
    }
}

/// Room for `len` bytes, which starts with those of `source`.
fn allocate(len: usize, source: &[u8]) -> Option<*mut u8> {
    let data = NonNull::new(enet_malloc(len))?.cast::<u8>().as_ptr();
    // SAFETY: `data` is new, and has `len` bytes.
    unsafe { data.copy_from_nonoverlapping(source.as_ptr(), source.len().min(len)) };
    Some(data)
}

#[unsafe(no_mangle)]
unsafe extern "C" fn enet_packet_create(
    source: *const c_void,
    len: usize,
    flags: u32,
) -> Option<Packet> {
    let packet = NonNull::new(enet_malloc(size_of::<ENetPacket>()))?.cast::<ENetPacket>();
    let data = match len {
        _ if flags & flag::NO_ALLOCATE != 0 => Some(source.cast_mut().cast()),
        0 => Some(ptr::null_mut()),
        // SAFETY: rule 1.
        _ => allocate(len, unsafe { elements(source.cast(), len) }),
    };
    let Some(data) = data else {
        // SAFETY: it was allocated above.
        unsafe { enet_free(packet.as_ptr().cast()) };
        return None;
    };
    let fields = ENetPacket {
        reference_count: Cell::new(0),
        flags: Cell::new(flags),
        data: Cell::new(data),
        data_length: Cell::new(len),
        free_callback: Cell::new(None),
        user_data: Cell::default(),
    };
    // SAFETY: it has the size of a packet, and by rule 4 the alignment that `malloc` gives.
    unsafe { packet.write(fields) };
    Some(Packet(packet))
}

#[unsafe(no_mangle)]
unsafe extern "C" fn enet_packet_destroy(packet: Option<Packet>) {
    let Some(packet) = packet else { return };
    if let Some(callback) = packet.free_callback.get() {
        // SAFETY: rule 4.
        unsafe { callback(&packet) };
    }
    // The callback may have taken the data.
    if packet.flags.get() & flag::NO_ALLOCATE == 0 && !packet.data.get().is_null() {
        // SAFETY: without that flag, the data is from `enet_malloc`.
        unsafe { enet_free(packet.data.get().cast()) };
    }
    // SAFETY: every packet is from `enet_malloc`, and the caller gives this one up.
    unsafe { enet_free(packet.0.as_ptr().cast()) };
}

#[unsafe(no_mangle)]
unsafe extern "C" fn enet_packet_resize(packet: Option<Packet>, len: usize) -> c_int {
    let Some(packet) = packet else { return -1 };
    if len > packet.data_length.get() && packet.flags.get() & flag::NO_ALLOCATE == 0 {
        let Some(larger) = allocate(len, packet.bytes()) else {
            return status(false);
        };
        if let Some(smaller) = NonNull::new(packet.data.replace(larger)) {
            // SAFETY: without that flag, the data is from `enet_malloc`.
            unsafe { enet_free(smaller.as_ptr().cast()) };
        }
    }
    packet.data_length.set(len);
    status(true)
}
