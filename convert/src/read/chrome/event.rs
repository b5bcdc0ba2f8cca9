//! The members of an event that any dialect has a use for, as written.

use crate::read::json::{Cursor, Scan, Value};

#[derive(Default)]
pub(super) struct Event<'json> {
    pub(super) phase: Value<'json>,
    pub(super) category: Value<'json>,
    pub(super) name: Value<'json>,
    pub(super) pid: Value<'json>,
    pub(super) tid: Value<'json>,
    pub(super) ts: Value<'json>,
    pub(super) dur: Value<'json>,
    pub(super) id: Value<'json>,
    pub(super) bind_id: Value<'json>,
    /// The whole object. The members below are from it, so that the PyTorch profiler's events, of
    /// which there can be millions, are scanned once.
    pub(super) args: Value<'json>,
    pub(super) correlation: Value<'json>,
    pub(super) device: Value<'json>,
    pub(super) stream: Value<'json>,
    pub(super) rank: Value<'json>,
    pub(super) grid: Value<'json>,
    pub(super) block: Value<'json>,
    pub(super) bytes: Value<'json>,
    pub(super) input_dims: Value<'json>,
    pub(super) input_types: Value<'json>,
    pub(super) input_values: Value<'json>,
    pub(super) sequence: Value<'json>,
    pub(super) kernel: Value<'json>,
    pub(super) collective: Value<'json>,
    pub(super) group_name: Value<'json>,
    pub(super) group_ranks: Value<'json>,
    pub(super) awaited_stream: Value<'json>,
    pub(super) awaited_event: Value<'json>,
}

impl<'json> Event<'json> {
    #[inline]
    pub(super) fn scan(&mut self, cursor: &mut Cursor<'json>) -> Scan<()> {
        let whole = cursor.object(|key, cursor| {
            let member = match key {
                b"ph" => &mut self.phase,
                b"cat" => &mut self.category,
                b"name" => &mut self.name,
                b"pid" => &mut self.pid,
                b"tid" => &mut self.tid,
                b"ts" => &mut self.ts,
                b"dur" => &mut self.dur,
                b"id" | b"id2" => &mut self.id,
                b"bind_id" => &mut self.bind_id,
                b"args" if cursor.peek()? == b'{' => return self.scan_args(cursor),
                _ => &mut Value::default(),
            };
            *member = cursor.value()?;
            Ok(())
        });
        whole.map(drop)
    }

    #[inline]
    fn scan_args(&mut self, cursor: &mut Cursor<'json>) -> Scan<()> {
        self.args = cursor.object(|key, cursor| {
            let member = match key {
                b"correlation" => &mut self.correlation,
                b"device" => &mut self.device,
                b"stream" => &mut self.stream,
                b"rank" => &mut self.rank,
                b"grid" => &mut self.grid,
                b"block" => &mut self.block,
                b"bytes" | b"size" => &mut self.bytes,
                b"Input Dims" | b"Input dims" => &mut self.input_dims,
                b"Input type" => &mut self.input_types,
                b"Concrete Inputs" => &mut self.input_values,
                b"Sequence number" => &mut self.sequence,
                b"kernel" => &mut self.kernel,
                b"Collective name" => &mut self.collective,
                b"Process Group Name" => &mut self.group_name,
                b"Process Group Ranks" => &mut self.group_ranks,
                b"wait_on_stream" => &mut self.awaited_stream,
                b"wait_on_cuda_event_record_corr_id" => &mut self.awaited_event,
                _ => &mut Value::default(),
            };
            *member = cursor.value()?;
            Ok(())
        })?;
        Ok(())
    }

    /// The start and end of a complete event.
    #[inline]
    pub(super) fn times(&self) -> Option<(i64, i64)> {
        let start = self.ts.micros_as_ns()?;
        Some((start, start.checked_add(self.dur.micros_as_ns()?)?))
    }
}

/// An array of three whole numbers.
pub(super) fn dimensions(array: Value) -> Option<[i64; 3]> {
    let (mut sizes, mut count) = ([None; 3], 0);
    array.each_element(|size| {
        if let Some(slot) = sizes.get_mut(count) {
            *slot = size.integer();
        }
        count += 1;
    });
    (count == 3).then_some([sizes[0]?, sizes[1]?, sizes[2]?])
}
