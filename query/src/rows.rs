//! A running query. Its engine works on a thread of its own, a batch or two ahead of the reader.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{Receiver, RecvTimeoutError, SyncSender, sync_channel};
use std::time::Duration;

use arrow::array::RecordBatch;
use arrow::datatypes::{Schema, SchemaRef};

use crate::limits::Watch;
use crate::{Error, Limits, MemoryLimit};

/// Set it, from any thread or a signal handler, to stop a query.
pub type Cancel = Arc<AtomicBool>;

pub(crate) const CANCEL_POLL: Duration = Duration::from_millis(25);
/// Parsing and planning recurse once for each level of an expression.
const STACK_BYTES: usize = 256 << 20;

/// `ulimit` counts all of a stack, however little of it is touched.
fn query_thread() -> std::thread::Builder {
    let limits = MemoryLimit::of_process().filter(|limit| limit.kind.counts_untouched());
    let stack =
        limits.map(|limit| (limit.left / 3).max(STACK_BYTES / 16)).fold(STACK_BYTES, usize::min);
    std::thread::Builder::new().name("query".into()).stack_size(stack)
}

fn not_started(cause: std::io::Error) -> Error {
    Error::new(format!("cannot start the query, for lack of memory or of threads: {cause}"))
}

/// For planning outside [`Rows::spawn`], where the caller's own stack may be small.
pub(crate) fn with_large_stack<T: Send>(
    work: impl FnOnce() -> Result<T, Error> + Send,
) -> Result<T, Error> {
    std::thread::scope(|scope| {
        let thread = query_thread().spawn_scoped(scope, work);
        thread.map_err(not_started)?.join().map_err(|_| Error::new("the planner failed"))?
    })
}

enum Event {
    Start(SchemaRef, Vec<String>),
    Batch(RecordBatch),
    End(Result<(), Error>),
}

/// The answer to a statement, batch by batch. Dropping it stops the query.
///
/// Iterating blocks, so async code does it inside `spawn_blocking`.
pub struct Rows {
    schema: SchemaRef,
    notes: Vec<String>,
    events: Option<Receiver<Event>>,
    cancel: Cancel,
    watch: Arc<Watch>,
    rows_left: usize,
    is_truncated: bool,
}

/// The engine's end of [`Rows`].
pub(crate) struct Sink {
    events: SyncSender<Event>,
    pub(crate) watch: Arc<Watch>,
}

impl Rows {
    /// Returns once `work` has named its columns, or has ended.
    pub(crate) fn spawn(
        cancel: &Cancel,
        limits: Limits,
        work: impl FnOnce(&Sink) -> Result<(), Error> + Send + 'static,
    ) -> Result<Self, Error> {
        let (sender, events) = sync_channel(2);
        let sink = Sink { events: sender, watch: Watch::start(limits)? };
        let mut rows = Self {
            schema: Arc::new(Schema::empty()),
            notes: Vec::new(),
            events: Some(events),
            cancel: Arc::clone(cancel),
            watch: Arc::clone(&sink.watch),
            rows_left: usize::MAX,
            is_truncated: false,
        };
        query_thread().spawn(move || sink.send(Event::End(work(&sink)))).map_err(not_started)?;
        match rows.receive() {
            Event::Start(schema, notes) => (rows.schema, rows.notes) = (schema, notes),
            Event::End(result) => result?,
            Event::Batch(_) => unreachable!("engines name their columns first"),
        }
        Ok(rows)
    }

    /// No columns for a statement that has no result, such as `CREATE VIEW`. SQLite types values,
    /// not columns, so under that engine the types may differ from batch to batch.
    pub fn schema(&self) -> SchemaRef {
        Arc::clone(&self.schema)
    }

    /// What the user should know about how the statement was read.
    pub fn notes(&self) -> &[String] {
        &self.notes
    }

    /// Stops the query as soon as it has given more than `rows` rows, and leaves those out.
    pub fn at_most(mut self, rows: usize) -> Self {
        self.rows_left = rows;
        self
    }

    /// Whether [`Self::at_most`] has left rows out.
    pub fn is_truncated(&self) -> bool {
        self.is_truncated
    }

    fn receive(&mut self) -> Event {
        let event = loop {
            let Some(events) = &self.events else { break Event::End(Ok(())) };
            if self.cancel.load(Ordering::Relaxed) {
                break Event::End(Err(Error::cancellation()));
            }
            let event = events.recv_timeout(CANCEL_POLL);
            // A stopped engine's own error says only that it was interrupted.
            if let Err(reason) = self.watch.check() {
                break Event::End(Err(reason));
            }
            match event {
                Ok(event) => break event,
                Err(RecvTimeoutError::Timeout) => {}
                Err(RecvTimeoutError::Disconnected) => {
                    break Event::End(Err(Error::new("the query engine stopped unexpectedly")));
                }
            }
        };
        if matches!(event, Event::End(_)) {
            self.stop();
        }
        event
    }

    fn stop(&mut self) {
        self.watch.stop(Error::cancellation());
        self.events = None;
    }
}

impl Iterator for Rows {
    type Item = Result<RecordBatch, Error>;

    fn next(&mut self) -> Option<Self::Item> {
        match self.receive() {
            Event::Batch(batch) if batch.num_rows() > self.rows_left => {
                self.is_truncated = true;
                self.stop();
                (self.rows_left > 0).then(|| Ok(batch.slice(0, self.rows_left)))
            }
            Event::Batch(batch) => {
                self.rows_left -= batch.num_rows();
                Some(Ok(batch))
            }
            Event::End(result) => result.err().map(Err),
            Event::Start(..) => unreachable!("engines name their columns once"),
        }
    }
}

impl Drop for Rows {
    fn drop(&mut self) {
        self.stop();
    }
}

impl Sink {
    pub(crate) fn start(&self, schema: SchemaRef, notes: Vec<String>) -> Result<(), Error> {
        self.send(Event::Start(schema, notes))
    }

    pub(crate) fn batch(&self, batch: RecordBatch) -> Result<(), Error> {
        self.send(Event::Batch(batch))
    }

    fn send(&self, event: Event) -> Result<(), Error> {
        self.events.send(event).map_err(|_| Error::cancellation())
    }
}
