//! A spool, read whole, and a line of the simulator's log.

use std::collections::{BTreeMap, HashMap};
use std::path::Path;

use rtl_spool::{Call, Header, Kernel, MarkerKind, Reader, Record, Transfer};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Logged {
    pub(crate) start: u64,
    pub(crate) end: u64,
    pub(crate) pid: u64,
    pub(crate) gpu: u64,
    /// A grid's width, or a copy's bytes.
    pub(crate) size: u64,
}

impl Logged {
    pub(super) fn parse(line: &str, kind: &str) -> Option<Self> {
        let fields: Vec<_> = line.split('\t').collect();
        let [pid, gpu, size, start, end] = [1, 2, 5, 6, 7].map(|at| fields[at].parse().unwrap());
        (fields[0] == kind).then_some(Self { start, end, pid, gpu, size })
    }
}

#[derive(Debug)]
pub(crate) struct Marker {
    pub(crate) name: String,
    pub(crate) kind: MarkerKind,
    pub(crate) parent: u64,
    pub(crate) tid: u32,
    pub(crate) start: u64,
    /// When, and on which thread.
    pub(crate) end: Option<(u64, u32)>,
}

#[derive(Default)]
pub(crate) struct Recording {
    pub(crate) header: Header,
    /// Each one's architecture and PCI address.
    pub(crate) gpus: BTreeMap<u8, (String, String)>,
    pub(crate) names: HashMap<u32, String>,
    pub(crate) markers: BTreeMap<u64, Marker>,
    /// By start, like `copies`.
    pub(crate) kernels: Vec<Kernel>,
    pub(crate) copies: Vec<Transfer>,
    pub(crate) calls: BTreeMap<u64, Call>,
    pub(crate) pauses: Vec<bool>,
}

impl Recording {
    pub(crate) fn read(path: &Path) -> Self {
        let (mut this, mut reader) = (Self::default(), Reader::open(path).unwrap());
        this.follow(&mut reader);
        assert!(!reader.is_cut().unwrap());
        this
    }

    /// Adds the reader's new records, and insists that what they refer to came first.
    pub(crate) fn follow(&mut self, reader: &mut Reader) {
        reader.read(|record| self.add(record)).unwrap();
        assert_eq!(reader.unreadable(), 0);
        self.header = reader.header().unwrap();
        self.kernels.sort_by_key(|kernel| kernel.start);
        self.copies.sort_by_key(|copy| copy.start);
    }

    fn add(&mut self, record: Record<'_>) {
        let text = |bytes| String::from_utf8_lossy(bytes).into_owned();
        match record {
            Record::Gpu(gpu) => {
                drop(self.gpus.insert(gpu.index, (text(gpu.arch), gpu.pci_address())))
            }
            Record::Name { id, text: name } => drop(self.names.insert(id, text(name))),
            Record::Marker(rtl_spool::Marker { id, parent, tid, time, kind, name }) => {
                let marker = Marker { name: text(name), kind, parent, tid, start: time, end: None };
                assert!(self.markers.insert(id, marker).is_none());
            }
            Record::MarkerEnd { id, tid, time } => {
                assert!(self.markers.get_mut(&id).unwrap().end.replace((time, tid)).is_none());
            }
            Record::Kernel(kernel) => {
                assert!(
                    self.names.contains_key(&kernel.name) && self.gpus.contains_key(&kernel.gpu)
                );
                self.kernels.push(kernel);
            }
            Record::Copy(copy) => self.copies.push(copy),
            Record::Call(call) => assert!(self.calls.insert(call.id, call).is_none()),
            Record::Pause { paused, .. } => self.pauses.push(paused),
            Record::GraphFrame(_) | Record::GraphNode(_) => {}
        }
    }

    pub(crate) fn as_logged(&self) -> impl Iterator<Item = Logged> {
        self.kernels.iter().map(|kernel| Logged {
            start: kernel.start,
            end: kernel.end,
            pid: self.header.pid.into(),
            gpu: kernel.gpu.into(),
            size: kernel.grid[0].into(),
        })
    }

    /// Each kernel must be in a range of its own thread, named for its name and width.
    pub(crate) fn check_markers(&self) {
        for kernel in &self.kernels {
            let marker = &self.markers[&kernel.marker];
            assert_eq!(marker.name, format!("{} {}", self.names[&kernel.name], kernel.grid[0]));
            assert_eq!(marker.tid, kernel.tid);
            assert!(marker.start < kernel.start);
        }
    }

    pub(crate) fn marker(&self, name: &str) -> &Marker {
        self.markers.values().find(|marker| marker.name == name).unwrap()
    }

    /// Each marker's name, after its parent's and a slash.
    pub(crate) fn outline(&self) -> Vec<String> {
        let parent = |marker: &Marker| self.markers.get(&marker.parent).map_or("", |it| &it.name);
        self.markers.values().map(|marker| format!("{}/{}", parent(marker), marker.name)).collect()
    }

    pub(crate) fn closed_ranges(&self) -> usize {
        self.markers.values().filter(|marker| marker.end.is_some()).count()
    }

    pub(crate) fn call_name(&self, id: u64) -> &str {
        &self.names[&self.calls[&id].name]
    }
}
