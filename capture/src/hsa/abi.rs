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

    /// The GPU's own times at the start and the end of the last packet that completed this signal.
    ///
    /// # Safety
    /// The signal has not been destroyed.
    #[inline]
    pub(super) unsafe fn ticks(self) -> [u64; 2] {
        // SAFETY: `amd_signal_t::start_ts` and `end_ts`, of a signal that the caller says is alive.
        [32, 40].map(|at| unsafe { AtomicU64::from_ptr(self.field(at)) }.load(Relaxed))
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
    /// See [`Self::grid`].
    extent: [u32; 3],
    segment_sizes: [u32; 2],
    pub(super) kernel_object: u64,
    arguments: [u64; 2],
    pub(super) completion: Signal,
}

impl Packet {
    /// Of a kernel whose packet is of this `kind`, in work-items.
    #[inline]
    pub(super) fn grid(&self, kind: u8) -> [u32; 3] {
        if kind == packet::KERNEL {
            return self.extent;
        }
        // An extended packet counts clusters, and then gives the workgroups in each.
        let [x, y_and_z, cluster] = self.extent;
        let (clusters, cluster) = ([x, y_and_z & 0xffff, y_and_z >> 16], cluster.to_le_bytes());
        let items = |axis: usize| u32::from(cluster[axis].max(1)) * u32::from(self.workgroup[axis]);
        std::array::from_fn(|axis| clusters[axis].saturating_mul(items(axis)))
    }
}

const _: () = assert!(size_of::<Packet>() == 64 && size_of::<HsaQueue>() == 40);

/// The low byte of a packet's header.
pub(super) mod packet {
    pub(crate) const VENDOR: u8 = 0;
    pub(crate) const INVALID: u8 = 1;
    pub(crate) const KERNEL: u8 = 2;
    /// The format of a vendor's packet that dispatches a kernel in clusters, and the last that we
    /// know. Those before it are commands and barriers.
    pub(crate) const EXTENDED_KERNEL_FORMAT: u8 = 3;
    /// The format of a vendor's packet that an intercept queue answers with a call.
    pub(crate) const INTERCEPT_MARKER_FORMAT: u8 = 0xfe;

    #[inline]
    pub(crate) fn is_kernel(kind: u8, format: u8) -> bool {
        kind == KERNEL || kind == VENDOR && format == EXTENDED_KERNEL_FORMAT
    }
}

/// Of [`QueueRequest`] and [`CopyRequest`]. Another version may have another size.
pub(super) const REQUEST_VERSION: u16 = 1;

/// `hsa_amd_queue_create_desc_t`.
#[repr(C)]
pub(super) struct QueueRequest {
    pub(super) version: u16,
    pub(super) flags: u16,
    pub(super) engine: u8,
    settings: [u8; 27],
    pub(super) queue: *const HsaQueue,
    more_settings: [u8; 56],
}

pub(super) const ENGINE_COMPUTE: u8 = 0;
pub(super) const QUEUE_RING_ON_DEVICE: u16 = 1;

/// `hsa_amd_memory_copy_op_t`. With entries, `from`, `to_agent`, `to` and `bytes` are the addresses
/// of lists, but for the one source and size of a broadcast.
#[repr(C)]
pub(super) struct CopyRequest {
    pub(super) version: u16,
    pub(super) kind: u16,
    pub(super) entries: u16,
    traffic_class: u16,
    pub(super) completion: Signal,
    pub(super) from: u64,
    pub(super) from_agent: Agent,
    pub(super) to_agent: Agent,
    pub(super) to: u64,
    pub(super) bytes: u64,
    /// Of the other side of a single swap; otherwise 0.
    pub(super) other_bytes: u64,
    conditions: [u8; 64],
}

pub(super) const COPY_BROADCAST: u16 = 1;
pub(super) const COPY_SWAP: u16 = 2;
/// The last kinds that we know. Their addresses are only those of addresses.
pub(super) const COPY_INDIRECT: std::ops::RangeInclusive<u16> = 3..=5;

const _: () = assert!(size_of::<QueueRequest>() == 96 && size_of::<CopyRequest>() == 128);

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
