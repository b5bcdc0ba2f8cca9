//! Samples of the host's call stacks.

use std::ops::Range;

use arrow::buffer::ScalarBuffer;
use indexmap::{IndexMap, IndexSet};

use crate::assemble::MAX_TIME;
use crate::text::Dictionary;
use crate::{Link, TextColumn, Thread};

/// No sample stands for longer, so that no sum of them overflows.
const MAX_DURATION: i64 = 60_000_000_000;
/// Frames below this are left out, so that no stack's text is endless.
const MAX_DEPTH: u32 = 1024;

/// Stores hold it under these names.
#[derive(Clone, Copy, Debug, serde::Deserialize, serde::Serialize)]
pub struct SampledThread {
    pub thread: Thread,
    /// Its process's, in a job of several.
    pub rank: Option<i64>,
    /// How many ops it launched.
    pub ops: i64,
}

#[derive(Clone, Copy, Debug)]
pub struct StackSample {
    /// A place in [`Stacks::threads`].
    pub thread: u32,
    pub time: i64,
    /// The time that it stands for, which ends no later than its thread's next sample.
    pub duration: i64,
    /// The innermost, as a row of [`Stacks::frames`].
    pub frame: u32,
    /// It was on a CPU or ready for one, and not blocked.
    pub running: bool,
}

#[derive(Clone, Debug)]
pub struct Stacks {
    pub threads: Vec<SampledThread>,
    /// One tree for all threads, in which a caller comes before its callees. A name is `file:
    /// function`, or a file alone.
    pub frames: TextColumn,
    /// Beside `frames`.
    pub callers: Vec<Link>,
    /// By thread and then time.
    pub samples: Vec<StackSample>,
}

/// The stretches in which a frame stayed on a thread's stack: by thread and start, the outer first.
pub struct FrameSpans {
    pub start: ScalarBuffer<i64>,
    pub end: ScalarBuffer<i64>,
    /// Rows of [`Stacks::frames`].
    pub frame: Vec<u32>,
    /// For each of [`Stacks::threads`], its rows. One that slept throughout, and is no process's
    /// main thread, has none.
    pub of_thread: Vec<Range<u32>>,
}

impl Default for Stacks {
    fn default() -> Self {
        Self::new([], [], Vec::new())
    }
}

impl Stacks {
    /// Joins the threads and frames that are there twice, and orders the samples. A caller that does
    /// not come before its callee is none, and a sample of no thread or frame is left out.
    pub fn new<'a>(
        threads: impl IntoIterator<Item = SampledThread>,
        frames: impl IntoIterator<Item = (Link, &'a str)>,
        mut samples: Vec<StackSample>,
    ) -> Self {
        let mut distinct = IndexMap::<_, SampledThread>::new();
        let place = |new: SampledThread| {
            let entry = distinct.entry(new.thread);
            let place = entry.index() as u32;
            let known = entry.or_insert(new);
            (known.rank, known.ops) = (new.rank.or(known.rank), new.ops.max(known.ops));
            place
        };
        let thread_places: Vec<_> = threads.into_iter().map(place).collect();

        let (mut names, mut tree) = (Dictionary::default(), IndexSet::new());
        // The new row of each frame, and its depth.
        let mut places = Vec::<(usize, u32)>::new();
        for (caller, name) in frames {
            places.push(match caller.row().and_then(|row| places.get(row).copied()) {
                Some(caller @ (_, MAX_DEPTH)) => caller,
                caller => {
                    let node = (Link::from(caller.map(|it| it.0)), names.key(name));
                    (tree.insert_full(node).0, caller.map_or(1, |it| it.1 + 1))
                }
            });
        }

        samples.retain_mut(|sample| {
            let thread = thread_places.get(sample.thread as usize);
            let found = thread.zip(places.get(sample.frame as usize));
            found.inspect(|&(&thread, frame)| {
                (sample.thread, sample.frame) = (thread, frame.0 as u32)
            });
            sample.time = sample.time.clamp(-MAX_TIME, MAX_TIME);
            sample.duration = sample.duration.clamp(0, MAX_DURATION);
            found.is_some()
        });
        samples.sort_by_key(|sample| (sample.thread, sample.time));
        for next in 1..samples.len() {
            let (next, sample) = (samples[next], &mut samples[next - 1]);
            if next.thread == sample.thread {
                sample.duration = sample.duration.min(next.time - sample.time);
            }
        }
        let (callers, keys) = tree.into_iter().unzip();
        let threads = distinct.into_values().collect();
        Self { threads, frames: names.into_column(keys), callers, samples }
    }

    /// Of each file of a run, in order.
    pub(crate) fn joined<'a>(files: impl Iterator<Item = &'a Self>) -> Self {
        let (mut threads, mut frames, mut samples) = (Vec::new(), Vec::new(), Vec::new());
        for (source, file) in files.enumerate() {
            let (first_thread, first_frame) = (threads.len() as u32, frames.len());
            let of_file = |it: &SampledThread| SampledThread {
                thread: Thread { source, ..it.thread },
                ..*it
            };
            threads.extend(file.threads.iter().map(of_file));
            frames.extend(file.tree().map(|(caller, name)| (caller.shifted(first_frame), name)));
            samples.extend(file.samples.iter().map(|it| StackSample {
                thread: it.thread + first_thread,
                frame: it.frame + first_frame as u32,
                ..*it
            }));
        }
        Self::new(threads, frames, samples)
    }

    /// Each frame's caller and name.
    pub fn tree(&self) -> impl Iterator<Item = (Link, &str)> {
        self.callers.iter().enumerate().map(|(frame, &caller)| (caller, self.name(frame)))
    }

    pub fn name(&self, frame: usize) -> &str {
        self.frames.get(frame).unwrap_or_default()
    }

    /// `frame`, and then its callers.
    pub fn outward(&self, frame: usize) -> impl Iterator<Item = usize> {
        std::iter::successors(Some(frame), |&inner| self.callers[inner].row())
    }

    /// The names from the outermost frame to `frame`, joined by `;`.
    pub fn text(&self, frame: usize) -> String {
        let mut names: Vec<_> = self.outward(frame).map(|frame| self.name(frame)).collect();
        names.reverse();
        names.join(";")
    }

    pub fn of_thread(&self, thread: usize) -> &[StackSample] {
        let before = |thread| self.samples.partition_point(|it| (it.thread as usize) < thread);
        &self.samples[before(thread)..before(thread + 1)]
    }

    pub fn spans(&self) -> FrameSpans {
        let (mut start, mut end, mut frames) = (Vec::new(), Vec::new(), Vec::new());
        let mut of_thread = Vec::new();
        for (place, SampledThread { thread, .. }) in self.threads.iter().enumerate() {
            let (samples, first) = (self.of_thread(place), frames.len() as u32);
            let is_shown = thread.tid == thread.pid
                || samples.iter().any(|it| it.running || it.frame != samples[0].frame);
            let (mut open, mut stack) = (Vec::<usize>::new(), Vec::new());
            for sample in samples.iter().filter(|_| is_shown) {
                stack.splice(.., self.outward(sample.frame as usize).map(|frame| frame as u32));
                let goes_on = |&(&span, frame): &(&usize, &u32)| {
                    frames[span] == *frame && end[span] == sample.time
                };
                open.truncate(open.iter().zip(stack.iter().rev()).take_while(goes_on).count());
                for &frame in stack.iter().rev().skip(open.len()) {
                    open.push(frames.len());
                    frames.push(frame);
                    start.push(sample.time);
                    end.push(sample.time);
                }
                open.iter().for_each(|&span| end[span] = sample.time + sample.duration);
            }
            of_thread.push(first..frames.len() as u32);
        }
        FrameSpans { start: start.into(), end: end.into(), frame: frames, of_thread }
    }
}
