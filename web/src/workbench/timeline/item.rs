//! All that the trace says about one op, call, marker, step or frame.

use std::cmp::Reverse;

use axum::Json;
use axum::extract::State;
use rtl_model::{Link, known};
use serde::Deserialize;
use serde_json::{Value, json};

use super::Timeline;
use super::layout::Content;
use super::lookup::Launched;
use super::spans::{Item, Kind, Reference};
use super::track::Track;
use crate::text::{clip, label};
use crate::workbench::Shared;
use crate::workbench::api::{ApiError, Exact, Params, blocking};

const LONG_TEXT_CHARS: usize = 8_000;
const LISTED_OPS: usize = 50;

#[derive(Deserialize)]
pub(super) struct Choice {
    /// With `from` and `to`: the longest span of this track that starts between them.
    track: Option<usize>,
    from: Option<Exact>,
    to: Option<Exact>,
    /// Takes the span so many places further along its track, or the one at the track's end.
    #[serde(default)]
    skip: isize,
}

pub(super) async fn route(
    State(bench): Shared,
    Params(reference): Params<Reference>,
    Params(choice): Params<Choice>,
) -> Result<Json<Value>, ApiError> {
    blocking(move || {
        let timeline = bench.timeline();
        let item = timeline.find(&reference)?.map_or_else(|| timeline.pick(&choice), Ok)?;
        let moved = timeline.locate(item).map(|(_, track, place)| {
            let place = place.saturating_add_signed(choice.skip).min(track.rows.len() - 1);
            Item { row: track.rows[place] as usize, ..item }
        });
        timeline.details(moved.unwrap_or(item)).map(Json)
    })
    .await
}

impl Timeline {
    fn pick(&self, choice: &Choice) -> Result<Item, ApiError> {
        let (Some(track), Some(from), Some(to)) = (choice.track, choice.from, choice.to) else {
            let wanted = "name an op, call, marker or step, or give track, from and to";
            return Err(ApiError::bad_request(wanted));
        };
        let (kind, track) = match self.layout.tracks.get(track) {
            Some(Content::Spans(kind, track)) => (*kind, track),
            Some(Content::Busy(track)) => (Kind::Op, track),
            _ => return Err(ApiError::not_found(format!("there is no track {track} of spans"))),
        };
        let spans = (track.first_from(from.0)..track.first_from(to.0)).map(|place| track.at(place));
        let longest = spans.min_by_key(|span| Reverse(span.longest));
        let longest = longest.ok_or_else(|| ApiError::not_found("nothing starts there"))?;
        Ok(Item { kind, row: longest.longest_row as usize })
    }

    /// The number of its track, that track, and its place there.
    fn locate(&self, item: Item) -> Option<(usize, &Track, usize)> {
        let start = self.columns(item.kind).start[item.row];
        self.layout.tracks.iter().enumerate().find_map(|(number, content)| match content {
            Content::Spans(kind, track) if *kind == item.kind => {
                let places = track.first_from(start)..track.rows.len();
                let mut alike = places.take_while(|&place| track.at(place).start == start);
                Some((number, track, alike.find(|&place| track.rows[place] as usize == item.row)?))
            }
            _ => None,
        })
    }

    /// Enough to name it, draw it and ask for more.
    pub(super) fn brief(&self, item: Item) -> Value {
        let columns = self.columns(item.kind);
        let (start, end) = (columns.start[item.row], columns.end[item.row]);
        json!({
            "kind": item.kind,
            "id": Exact(columns.id.get(item.row)),
            "name": label(&self.title(item)),
            "track": self.locate(item).map(|(number, ..)| number),
            "start_ns": Exact(start),
            "end_ns": Exact(end),
            "duration_ns": Exact(end - start),
            "whole_ns": self.true_duration(item).map(Exact),
        })
    }

    fn linked(&self, kind: Kind, link: Link) -> Option<Value> {
        link.row().map(|row| self.brief(Item { kind, row }))
    }

    pub(super) fn details(&self, item: Item) -> Result<Value, ApiError> {
        let mut all = self.brief(item);
        let more = match item.kind {
            Kind::Op => self.of_op(item.row)?,
            Kind::Step => self.of_step(item.row),
            Kind::Frame => self.of_frame(item.row),
            Kind::Call | Kind::Marker => self.of_host(item),
        };
        if let (Some(all), Value::Object(more)) = (all.as_object_mut(), more) {
            all.extend(more);
        }
        Ok(all)
    }

    fn of_op(&self, op: usize) -> Result<Value, ApiError> {
        let (analysis, trace) = (&self.analysis, self.analysis.trace());
        let (ops, info) = (&trace.ops, &analysis.names()[trace.ops.name_key(op)]);
        let launch = trace.launches()?.get(op).copied().unwrap_or_default();
        let operator = analysis.operator_of(op).map(|call| analysis.attribution().signature(call));
        let input_dims = operator.and_then(|it| it.input_dims.as_deref());
        Ok(json!({
            "operator": operator.map(|it| label(&it.name)),
            "input_dims": input_dims.map(|dims| clip(dims, LONG_TEXT_CHARS)),
            "pass": analysis.pass_of(op).map(rtl_analyze::Pass::as_str),
            "module": analysis.module_of(op).map(label),
            "region": analysis.region_of(op).map(|row| clip(&analysis.region_path(row), LONG_TEXT_CHARS).into_owned()),
            "short_name": info.short,
            "full_name": clip(&info.demangled, LONG_TEXT_CHARS),
            "category": info.category,
            "colour": self.palette.category(&info.category),
            "gpu": Exact(trace.gpus[trace.gpu_of(op)].number),
            "queue": known(ops.queue.get(op)).map(Exact),
            "phase": analysis.phase_of(op),
            "grid": launch.grid.map(|sizes| sizes.map(Exact)),
            "workgroup": launch.workgroup.map(|sizes| sizes.map(Exact)),
            "bytes": launch.bytes.map(Exact),
            "step": self.linked(Kind::Step, analysis.step_of(op).into()),
            "call": self.linked(Kind::Call, ops.call[op]),
            "marker": self.linked(Kind::Marker, ops.marker[op]),
            "distribution": self.distribution(op),
        }))
    }

    /// Where `op` stands among those of its name.
    fn distribution(&self, op: usize) -> Value {
        let (ops, stats) = (&self.analysis.trace().ops, self.analysis.kernel_stats());
        let (key, own) = (ops.name_key(op), self.analysis.whole_duration(op));
        let row = self.ranks[key];
        let longer = self.analysis.named_ops()[key].lasting(&ops.rows(), &(own + 1..=i64::MAX));
        let bins = self.analysis.kernel_histogram(row);
        let bins = bins.iter().map(|bin| (Exact(bin.low_ns), Exact(bin.high_ns), bin.calls));
        json!({
            "calls": stats[row].calls,
            "longer": longer.map_or(0, |longer| longer.count),
            "median_ns": stats[row].median_ns,
            "p99_ns": stats[row].p99_ns,
            "histogram": Vec::from_iter(bins),
        })
    }

    fn of_step(&self, row: usize) -> Value {
        let step = &self.analysis.steps()[row];
        let marker = step.marker_id.and_then(|id| self.with_id(Kind::Marker, id).ok());
        json!({
            "gpu": Exact(step.gpu),
            "phase": step.phase,
            "batch": step.batch.map(Exact),
            "tokens": step.tokens.map(Exact),
            "ops": step.ops,
            "busy_ns": Exact(step.busy_ns),
            "period_ns": step.period_ns.map(Exact),
            "method": step.method,
            "excluded": step.excluded,
            "marker": marker.map(|marker| self.brief(marker)),
        })
    }

    fn of_frame(&self, row: usize) -> Value {
        let (stacks, spans) = (&self.analysis.trace().stacks, &self.derived.frames);
        let place = spans.of_thread.partition_point(|rows| rows.end as usize <= row);
        let (thread, samples) = (stacks.threads[place].thread, stacks.of_thread(place));
        let before = |time| samples.partition_point(|sample| sample.time < time);
        let samples = &samples[before(spans.start[row])..before(spans.end[row])];
        let stack = Vec::from_iter(
            stacks.outward(spans.frame[row] as usize).map(|it| label(stacks.name(it))),
        );
        json!({
            "pid": thread.pid.map(Exact),
            "tid": thread.tid.map(Exact),
            "samples": samples.len(),
            "running": samples.iter().filter(|sample| sample.running).count(),
            "callers": stack[1..],
        })
    }

    fn of_host(&self, Item { kind, row }: Item) -> Value {
        let trace = self.analysis.trace();
        let (calls, markers) = (&trace.calls, &trace.markers);
        let is_call = kind == Kind::Call;
        let Launched { ops, total_ns, first } =
            self.lookup.launched(trace, Item { kind, row }, LISTED_OPS);
        let first =
            Vec::from_iter(first.into_iter().map(|row| self.brief(Item { kind: Kind::Op, row })));
        let thread =
            trace.threads[if is_call { calls.thread[row] } else { markers.thread[row] } as usize];
        json!({
            "full_name": clip(&self.title(Item { kind, row }), LONG_TEXT_CHARS),
            "pid": thread.pid.map(Exact),
            "tid": thread.tid.map(Exact),
            "domain": is_call.then(|| calls.domain.get(row)),
            "args": is_call.then(|| calls.args.get(row).map(|args| clip(args, LONG_TEXT_CHARS))),
            "marker": (!is_call).then(|| self.linked(Kind::Marker, markers.parent[row])),
            "launched": { "ops": ops, "total_ns": Exact(total_ns), "first": first },
        })
    }
}
