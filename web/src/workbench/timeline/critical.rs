//! When each track is on the critical path.

use std::ops::Range;

use super::Timeline;
use super::layout::Content;
use super::spans::Kind;
use crate::workbench::api::ApiError;

/// Times that do not overlap, ascending.
pub(super) struct Lit {
    times: Vec<Range<i64>>,
    /// The length of all before each, and then of all.
    before: Vec<i64>,
}

impl Timeline {
    /// Beside the tracks; none for those that the path does not run through, such as the steps'.
    pub(super) fn critical(&self) -> Result<&[Option<Lit>], ApiError> {
        let find = || {
            let trace = self.analysis.trace();
            let mut path = self.analysis.critical_times().map_err(ApiError::bad_request)?;
            path.ops.sort_by_key(|&(op, _)| op);
            let of_ops = |rows: Range<usize>| {
                let [from, to] =
                    [rows.start, rows.end].map(|row| path.ops.partition_point(|it| it.0 < row));
                path.ops[from..to].iter().map(|it| it.1.clone())
            };
            let of_track = |content: &Content| {
                let of_thread = |threads: &[u32], row: u32| {
                    path.threads[threads[row as usize] as usize].clone()
                };
                Some(Lit::new(match content {
                    Content::Spans(Kind::Op, track) => track
                        .rows
                        .iter()
                        .flat_map(|&op| of_ops(op as usize..op as usize + 1))
                        .collect(),
                    Content::Spans(Kind::Call, track) => {
                        of_thread(&trace.calls.thread, track.rows[0])
                    }
                    Content::Spans(Kind::Marker, track) => {
                        of_thread(&trace.markers.thread, track.rows[0])
                    }
                    Content::Busy(track) => {
                        of_ops(trace.gpus[trace.gpu_of(track.rows[0] as usize)].ops.clone())
                            .collect()
                    }
                    Content::Spans(Kind::Step | Kind::Frame, _) | Content::Readings(_) => {
                        return None;
                    }
                }))
            };
            Ok(self.layout.tracks.iter().map(of_track).collect())
        };
        self.critical.get_or_init(find).as_deref().map_err(ApiError::clone)
    }
}

impl Lit {
    fn new(mut times: Vec<Range<i64>>) -> Self {
        times.sort_by_key(|time| time.start);
        let mut before = vec![0];
        times
            .iter()
            .for_each(|time| before.push(before[before.len() - 1] + (time.end - time.start)));
        Self { times, before }
    }

    /// Runs of cells in `window`, which starts at one, and the percentage of each that is lit.
    pub(super) fn cells(&self, window: &Range<i64>, cell: i64) -> Vec<(Range<i64>, u8)> {
        let ended = |time: i64| self.times.partition_point(|it| it.end <= time);
        let until = |time: i64| {
            let next = ended(time);
            self.before[next]
                + self.times.get(next).map_or(0, |it| time.saturating_sub(it.start).max(0))
        };
        let (mut runs, mut from) = (Vec::<(Range<i64>, u8)>::new(), window.start);
        while let Some(next) =
            self.times.get(ended(from)).filter(|it| it.start.max(from) < window.end)
        {
            from = from.saturating_add(next.start.saturating_sub(from).max(0) / cell * cell);
            let to = from.saturating_add(cell);
            let percent = ((until(to) - until(from)) as f64 * 100.0 / cell as f64).ceil() as u8;
            match runs.last_mut().filter(|(run, same)| (run.end, *same) == (from, percent)) {
                Some((run, _)) => run.end = to,
                None => runs.push((from..to, percent)),
            }
            from = to;
        }
        runs
    }
}
