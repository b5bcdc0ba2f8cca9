//! What each thread keeps for itself, so that recording takes no lock: a chunk of the spool, its
//! open ranges, and the HIP call that it is in.

use std::cell::{RefCell, RefMut};
use std::mem::{self, ManuallyDrop};
use std::ops::Range;
use std::ptr::NonNull;
use std::sync::OnceLock;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use rtl_spool::layout::MAX_TEXT_BYTES;
use rtl_spool::{Loss, Marker, MarkerKind, Record};

use crate::hip::graphs::{self, Frame};
use crate::spool::Chunk;
use crate::{process, settings, sys};

/// Who launched an op.
#[derive(Clone, Copy, Default, PartialEq)]
pub(crate) struct Origin {
    pub(crate) tid: u32,
    pub(crate) marker: u64,
    pub(crate) call: u64,
}

pub(crate) struct Thread {
    /// 0 until the thread first comes here.
    pub(crate) tid: u32,
    /// 0 in a call that began during a pause.
    pub(crate) call: u64,
    pub(crate) is_in_call: bool,
    /// When that call began, and in which range.
    pub(crate) call_start: u64,
    pub(crate) call_marker: u64,
    /// The open ranges that began while a graph was being captured, outermost first.
    pub(crate) frames: Vec<Frame>,
    chunk: Option<Chunk>,
    ids: Range<u64>,
    /// The ids of the pushed ranges, outermost first; 0 for those of a forked child's parent.
    open: Vec<u64>,
    /// The innermost ranges, if they were pushed during a pause: each one's time, and where its
    /// name starts in `held_names`. They are written if recording resumes before they end.
    held: Vec<(u64, usize)>,
    held_names: Vec<u8>,
}

thread_local! {
    // Rust's own destructor would run before the process's exit handlers, which still record.
    static THREAD: RefCell<ManuallyDrop<Thread>> =
        const { RefCell::new(ManuallyDrop::new(Thread::NEW)) };
}

/// This thread's state. Finding it takes a call to the loader, so a HIP call keeps it.
#[derive(Clone, Copy)]
pub(crate) struct Current(NonNull<RefCell<ManuallyDrop<Thread>>>);

impl Current {
    #[inline(always)]
    pub(crate) fn find() -> Self {
        Self(THREAD.with(|thread| NonNull::from(thread)))
    }

    /// `None` in a signal handler that interrupted another borrower.
    #[inline(always)]
    fn borrow(&self) -> Option<RefMut<'_, ManuallyDrop<Thread>>> {
        // SAFETY: the state has no destructor, and a pointer cannot be sent to another thread.
        let mut thread = unsafe { self.0.as_ref() }.try_borrow_mut().ok()?;
        if thread.tid == 0 {
            thread.begin();
        }
        Some(thread)
    }

    #[inline(always)]
    pub(crate) fn with<T>(self, work: impl FnOnce(&mut Thread) -> T) -> Option<T> {
        Some(work(&mut *self.borrow()?))
    }
}

#[inline(always)]
pub(crate) fn with<T>(work: impl FnOnce(&mut Thread) -> T) -> Option<T> {
    Current::find().with(work)
}

/// Who is launching now; `None` during a pause.
#[inline(always)]
pub(crate) fn origin() -> Option<Origin> {
    settings::get().is_recording().then(|| with(Thread::origin).unwrap_or_default())
}

/// Writes a record, or counts it as `loss`.
#[inline(always)]
pub(crate) fn record(record: Record<'_>, loss: Loss) {
    if !write(record) {
        process::lose(loss, 1);
    }
}

#[inline(always)]
pub(crate) fn write(record: Record<'_>) -> bool {
    // With no closure, the encoding is inlined for the one kind of record.
    let current = Current::find();
    let Some(mut thread) = current.borrow() else { return false };
    thread.write(record)
}

pub(crate) fn forget_in_child() {
    with(|thread| {
        thread.tid = sys::thread_id();
        // The chunk is still the parent's to fill, and the ranges are the parent's to end.
        thread.chunk = None;
        thread.open.fill(0);
        thread.held.clear();
        thread.held_names.clear();
    });
}

extern "C" fn at_thread_end(_: usize) {
    let ended = with(|thread| mem::replace(thread, Thread::NEW));
    if let Some(chunk) = ended.and_then(|thread| thread.chunk)
        && let Some(spool) = process::existing_spool()
    {
        spool.give_back(chunk);
    }
}

impl Thread {
    const NEW: Self = Self {
        tid: 0,
        call: 0,
        is_in_call: false,
        call_start: 0,
        call_marker: 0,
        frames: Vec::new(),
        chunk: None,
        ids: 0..0,
        open: Vec::new(),
        held: Vec::new(),
        held_names: Vec::new(),
    };

    #[cold]
    fn begin(&mut self) {
        static KEY: OnceLock<Option<u32>> = OnceLock::new();
        self.tid = sys::thread_id();
        let key = KEY.get_or_init(|| {
            let mut key = 0;
            (sys::pthread_key_create(&mut key, at_thread_end) == 0).then_some(key)
        });
        if let Some(key) = *key {
            sys::pthread_setspecific(key, 1);
        }
    }

    /// An id that is unique in the process, and never 0.
    #[inline]
    pub(crate) fn new_id(&mut self) -> u64 {
        const BLOCK: u64 = 1024;
        static NEXT: AtomicU64 = AtomicU64::new(1);
        self.ids.next().unwrap_or_else(|| {
            let first = NEXT.fetch_add(BLOCK, Relaxed);
            self.ids = first + 1..first + BLOCK;
            first
        })
    }

    /// Only while recording, since it writes the ranges that were held.
    #[inline]
    pub(crate) fn origin(&mut self) -> Origin {
        if !self.held.is_empty() {
            self.write_held();
        }
        Origin { tid: self.tid, marker: self.open.last().copied().unwrap_or(0), call: self.call }
    }

    /// Opens a range, and returns its depth.
    #[inline]
    pub(crate) fn push(&mut self, name: &[u8]) -> usize {
        let id = if settings::get().is_recording() {
            self.start(MarkerKind::Pushed, name)
        } else {
            self.held.push((sys::now(), self.held_names.len()));
            self.held_names.extend_from_slice(name);
            self.new_id()
        };
        if graphs::is_capturing() {
            self.frames.push(Frame::new(self.open.len(), id, name));
        }
        self.open.push(id);
        self.open.len() - 1
    }

    /// Closes the innermost range, and returns its depth.
    #[inline]
    pub(crate) fn pop(&mut self) -> Option<usize> {
        if !self.held.is_empty() && settings::get().is_recording() {
            self.write_held();
        }
        let id = self.open.pop()?;
        self.frames.pop_if(|frame| frame.depth == self.open.len());
        match self.held.pop() {
            Some((_, name_start)) => self.held_names.truncate(name_start),
            None if id != 0 => self.end(id),
            None => {}
        }
        Some(self.open.len())
    }

    /// Writes a mark or the start of a range, and returns its id.
    #[inline]
    pub(crate) fn start(&mut self, kind: MarkerKind, name: &[u8]) -> u64 {
        let (id, Origin { tid, marker: parent, .. }) = (self.new_id(), self.origin());
        self.write_marker(Marker { id, parent, tid, time: sys::now(), kind, name });
        id
    }

    #[inline]
    pub(crate) fn end(&mut self, id: u64) {
        let end = Record::MarkerEnd { id, tid: self.tid, time: sys::now() };
        self.record(end, Loss::MarkersWithoutRoom);
    }

    #[cold]
    fn write_held(&mut self) {
        let (held, names) = (mem::take(&mut self.held), mem::take(&mut self.held_names));
        let ends = held.iter().skip(1).map(|&(_, start)| start).chain([names.len()]);
        let depths = self.open.len() - held.len()..;
        for ((&(time, start), end), depth) in held.iter().zip(ends).zip(depths) {
            let parent = depth.checked_sub(1).map_or(0, |outer| self.open[outer]);
            let (id, tid, kind) = (self.open[depth], self.tid, MarkerKind::Pushed);
            self.write_marker(Marker { id, parent, tid, time, kind, name: &names[start..end] });
        }
    }

    #[inline(always)]
    fn write_marker(&mut self, marker: Marker<'_>) {
        if marker.name.len() > MAX_TEXT_BYTES {
            process::lose(Loss::CutNames, 1);
        }
        self.record(Record::Marker(marker), Loss::MarkersWithoutRoom);
    }

    #[inline(always)]
    pub(crate) fn record(&mut self, record: Record<'_>, loss: Loss) {
        if !self.write(record) {
            process::lose(loss, 1);
        }
    }

    #[inline(always)]
    fn write(&mut self, record: Record<'_>) -> bool {
        if let Some(chunk) = &mut self.chunk
            && chunk.append(&record)
        {
            return true;
        }
        self.write_to_next_chunk(record)
    }

    #[cold]
    #[inline(never)]
    fn write_to_next_chunk(&mut self, record: Record<'_>) -> bool {
        loop {
            self.chunk = process::spool().and_then(|spool| spool.next_chunk(self.chunk.take()));
            let Some(chunk) = &mut self.chunk else { return false };
            // Only a chunk that another thread left can be too full.
            if chunk.append(&record) {
                return true;
            }
        }
    }
}
