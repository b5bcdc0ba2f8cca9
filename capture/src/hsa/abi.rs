//! The HSA types and constants that we use, from `hsa.h`, `hsa_ext_amd.h` and `amd_hsa_signal.h`.

use std::ptr;
use std::sync::atomic::Ordering::{Acquire, Relaxed};
use std::sync::atomic::{AtomicI64, AtomicU16, AtomicU64};

pub(super) type Status = u32;
pub(super) const SUCCESS: Status = 0;

pub(super) type Agent = u64;

/// A signal's handle, which is the address of the structure that the GPU writes to.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
#[repr(transparent)]
pub(super) struct Signal(pub(super) u64);

impl Signal {
    pub(super) const NONE: Self = Self(0);

    /// # Safety
    /// The signal has not been destroyed.
    #[inline]
    pub(super) unsafe fn value(self) -> i64 {
        // SAFETY: `amd_signal_t::value`, of a signal that the caller says is alive.
        unsafe { AtomicI64::from_ptr(self.field(8)) }.load(Acquire)
    }

    /// The GPU's own time at the start of the last packet that completed this signal.
    ///
    /// # Safety
    /// The signal has not been destroyed.
    #[inline]
    pub(super) unsafe fn start_tick(self) -> u64 {
        // SAFETY: `amd_signal_t::start_ts`, of a signal that the caller says is alive.
        unsafe { AtomicU64::from_ptr(self.field(32)) }.load(Relaxed)
    }

    /// The GPU's own time at the end of the last packet that completed this signal.
    ///
    /// # Safety
    /// The signal has not been destroyed.
    #[inline]
    pub(super) unsafe fn end_tick(self) -> u64 {
        // SAFETY: `amd_signal_t::end_ts`, of a signal that the caller says is alive.
        unsafe { AtomicU64::from_ptr(self.field(40)) }.load(Relaxed)
    }

    fn field<T>(self, offset: usize) -> *mut T {
        ptr::with_exposed_provenance_mut(self.0 as usize + offset)
    }
}

/// `hsa_queue_t`.
#[repr(C)]
pub(super) struct HsaQueue {
    kind: u32,
    features: u32,
    pub(super) ring: *mut Packet,
    pub(super) doorbell: Signal,
    /// In packets; a power of two.
    pub(super) size: u32,
    reserved: u32,
    pub(super) id: u64,
}

impl HsaQueue {
    pub(super) fn runs_kernels(&self) -> bool {
        self.features & 1 != 0
    }
}

/// `hsa_kernel_dispatch_packet_t`. Other packets share its header and its signal.
#[repr(C)]
pub(super) struct Packet {
    pub(super) header: AtomicU16,
    /// In a vendor's packet, the low byte is its format.
    pub(super) setup: u16,
    pub(super) workgroup: [u16; 3],
    reserved: u16,
    pub(super) grid: [u32; 3],
    segment_sizes: [u32; 2],
    pub(super) kernel_object: u64,
    arguments: [u64; 2],
    pub(super) completion: Signal,
}

const _: () = assert!(size_of::<Packet>() == 64 && size_of::<HsaQueue>() == 40);

/// The low byte of a packet's header.
pub(super) mod packet {
    pub(crate) const VENDOR: u8 = 0;
    pub(crate) const INVALID: u8 = 1;
    pub(crate) const KERNEL: u8 = 2;
    /// The format of a vendor's packet that dispatches a kernel in clusters.
    pub(crate) const EXTENDED_KERNEL_FORMAT: u8 = 3;
}

/// `hsa_amd_pointer_info_t`, as far as every version has it.
#[derive(Default)]
#[repr(C)]
pub(super) struct PointerInfo {
    pub(super) size: u32,
    pub(super) kind: u32,
    pub(super) place: [usize; 4],
    pub(super) owner: Agent,
}

pub(super) const POINTER_UNKNOWN: u32 = 0;
pub(super) const POINTER_LOCKED: u32 = 2;

pub(super) const SYSTEM_TIMESTAMP: u32 = 2;
pub(super) const SYSTEM_TIMESTAMP_FREQUENCY: u32 = 3;

pub(super) const AGENT_NAME: u32 = 0;
pub(super) const AGENT_DEVICE: u32 = 17;
pub(super) const AGENT_DRIVER_NODE: u32 = 0xA004;
pub(super) const AGENT_PCI_LOCATION: u32 = 0xA006;
pub(super) const AGENT_PRODUCT_NAME: u32 = 0xA009;
pub(super) const AGENT_PCI_DOMAIN: u32 = 0xA00F;
pub(super) const DEVICE_GPU: u32 = 1;

pub(super) const SYMBOL_KIND: u32 = 0;
pub(super) const SYMBOL_NAME_LENGTH: u32 = 1;
pub(super) const SYMBOL_NAME: u32 = 2;
pub(super) const SYMBOL_KERNEL_OBJECT: u32 = 22;
pub(super) const SYMBOL_KIND_KERNEL: u32 = 1;

/// A signal that raises no interrupt and takes none of the driver's few events.
pub(super) const SIGNAL_GPU_ONLY: u64 = 1;
