//! The records of a spool.
//!
//! Times are nanoseconds on `CLOCK_BOOTTIME`. Ids are unique within one spool, are neither dense
//! nor ordered, and are 0 for none. Text is as the workload gave it, and need not be UTF-8.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Record<'a> {
    Gpu(Gpu<'a>),
    /// A kernel's symbol (mangled, without `.kd`) or a HIP function. Two ids may have one text.
    Name {
        id: u32,
        text: &'a [u8],
    },
    /// The start of a range, or a mark.
    Marker(Marker<'a>),
    /// A range with no end was still open when the process ended or the spool filled.
    MarkerEnd {
        id: u64,
        tid: u32,
        time: u64,
    },
    Kernel(Kernel),
    Copy(Transfer),
    Call(Call),
    /// The process paused or resumed its own recording, through roctx.
    Pause {
        tid: u32,
        time: u64,
        paused: bool,
    },
    GraphFrame(GraphFrame<'a>),
    GraphNode(GraphNode<'a>),
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Gpu<'a> {
    /// Its place among the GPUs that the HSA runtime shows to this process.
    pub index: u8,
    /// Its node in the driver's topology, which is the same for every process on the host.
    pub node: u32,
    pub pci_domain: u32,
    /// Bus, device and function, in 8, 5 and 3 bits.
    pub pci_location: u16,
    /// Such as `gfx942`.
    pub arch: &'a [u8],
    pub model: &'a [u8],
}

impl Gpu<'_> {
    /// As sysfs spells it: `0000:c1:00.0`.
    pub fn pci_address(&self) -> String {
        let [bus, slot] = self.pci_location.to_be_bytes();
        format!("{:04x}:{bus:02x}:{:02x}.{}", self.pci_domain, slot >> 3, slot & 7)
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Marker<'a> {
    pub id: u64,
    /// The innermost pushed range that was open on its thread.
    pub parent: u64,
    pub tid: u32,
    pub time: u64,
    pub kind: MarkerKind,
    pub name: &'a [u8],
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[repr(u8)]
pub enum MarkerKind {
    /// `roctxRangePush`: it nests, and encloses what its thread launches.
    #[default]
    Pushed = 0,
    /// `roctxRangeStart`: any thread may end it, and it encloses nothing.
    Started = 1,
    /// `roctxMark`: an instant, with no end.
    Mark = 2,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Kernel {
    /// A [`Record::Name`]; 0 if the kernel had no symbol.
    pub name: u32,
    /// A [`Gpu::index`].
    pub gpu: u8,
    /// The low bits of the HSA queue's id.
    pub queue: u16,
    /// The thread that launched it.
    pub tid: u32,
    pub start: u64,
    pub end: u64,
    /// The innermost pushed range that was open on that thread at the launch.
    pub marker: u64,
    pub call: u64,
    /// In work-items.
    pub grid: [u32; 3],
    pub workgroup: [u16; 3],
}

/// A copy made through the runtime's asynchronous copy functions, normally by a DMA engine.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Transfer {
    /// The GPU that did the work.
    pub gpu: u8,
    /// The GPU whose memory was read; `None` for the host's.
    pub from: Option<u8>,
    pub to: Option<u8>,
    pub bytes: u64,
    pub tid: u32,
    pub start: u64,
    pub end: u64,
    pub marker: u64,
    pub call: u64,
}

/// A HIP call. It is recorded when it returns, so its ops may come before it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Call {
    pub id: u64,
    /// A [`Record::Name`].
    pub name: u32,
    pub tid: u32,
    pub start: u64,
    pub end: u64,
    pub marker: u64,
    /// The `hipError_t` that it returned.
    pub status: i32,
    pub argument: Option<Argument>,
    /// The `hipStream_t` argument; 0 is the default stream.
    pub stream: Option<u64>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Argument {
    /// The size of a copy, fill or allocation.
    Bytes(u64),
    /// The `hipEvent_t` that is recorded or waited for.
    Event(u64),
    /// The [`GraphNode::graph`] that is replayed.
    Graph(u64),
}

/// A pushed range that began during a graph's capture, and had a node in it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct GraphFrame<'a> {
    pub graph: u64,
    pub id: u64,
    pub parent: u64,
    pub name: &'a [u8],
}

/// A launch that was captured into a graph. It is recorded even during a pause.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct GraphNode<'a> {
    /// When the capture began, which tells graphs apart among processes too.
    pub graph: u64,
    pub time: u64,
    /// The innermost [`GraphFrame`] around it.
    pub frame: u64,
    pub work: Work,
    /// A kernel's, if HIP knows it.
    pub symbol: &'a [u8],
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[repr(u8)]
pub enum Work {
    #[default]
    Kernel = 0,
    Copy = 1,
    Fill = 2,
}
