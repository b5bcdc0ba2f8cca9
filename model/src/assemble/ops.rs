//! Orders the ops of all files by GPU and start, and turns them into columns in one pass.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::OnceLock;

use foldhash::HashSet;
use rayon::prelude::*;

use super::gpus::Numbering;
use super::host::Host;
use super::{AssembleError, MAX_TIME, row_count};
use crate::text::Dictionary;
use crate::{Health, Link, OpKind, OpRow, Ops, Part, Severity, TextId};

/// The name of an op for which the file has neither a name nor a type.
const UNNAMED: &str = "(unnamed)";
const ROWS_PER_TASK: usize = 1 << 15;

/// What a first look at every chunk of ops found.
pub(super) struct Survey<'parts> {
    parts: &'parts [Part],
    chunks: Vec<Chunk<'parts>>,
}

struct Chunk<'parts> {
    source: usize,
    rows: &'parts [OpRow],
    runs: Vec<Run>,
    /// In order of appearance.
    names: Vec<TextId>,
    total_duration: i128,
    reversed: u64,
    out_of_range: u64,
}

/// The usable rows of one GPU within a chunk.
struct Run {
    gpu: i32,
    rows: Vec<u16>,
    sorted: bool,
    last_start: i64,
}

/// A chunk and a row in it, in four bytes, since there is one of these for every op.
type Place = u32;
const MAX_CHUNKS: usize = Place::MAX as usize / ROWS_PER_TASK;

fn place(chunk: u32, row: u16) -> Place {
    chunk * ROWS_PER_TASK as u32 + u32::from(row)
}

/// Turns one file's keys and links into the run's.
struct Translation {
    /// By the name's place in the file's pool, after the key for no name.
    names: Vec<Link>,
    id_offset: i64,
    calls_before: usize,
    markers_before: usize,
}

/// A tracer that could not read a timestamp writes zero. These are the GPUs on which that stands out,
/// since all other times are far from it.
fn far_from_zero(part: &Part) -> Vec<i32> {
    const FAR_NS: i64 = 100_000_000_000;
    let mut earliest = BTreeMap::new();
    for op in part.ops.iter().flatten().filter(|op| op.start != 0) {
        let start = earliest.entry(op.gpu).or_insert(op.start);
        *start = op.start.min(*start);
    }
    earliest.into_iter().filter(|&(_, start)| start > FAR_NS).map(|(gpu, _)| gpu).collect()
}

fn name_slot(name: TextId) -> usize {
    name.index().map_or(0, |index| index + 1)
}

impl<'parts> Chunk<'parts> {
    fn survey(source: usize, rows: &'parts [OpRow], zero_is_missing: impl Fn(i32) -> bool) -> Self {
        let (mut runs, mut names) = (Vec::<Run>::new(), Vec::new());
        let (mut total_duration, mut reversed, mut out_of_range) = (0, 0, 0);
        let mut seen_names = HashSet::default();
        let mut recent_names = [usize::MAX; 256];
        let mut run = 0;
        for (row, op) in rows.iter().enumerate() {
            if op.end < op.start {
                reversed += 1;
                continue;
            }
            if op.start < -MAX_TIME
                || op.end > MAX_TIME
                || (op.start == 0 && zero_is_missing(op.gpu))
            {
                out_of_range += 1;
                continue;
            }
            total_duration += i128::from(op.end - op.start);
            let slot = name_slot(op.name);
            let recent = std::mem::replace(&mut recent_names[slot % 256], slot);
            if recent != slot && seen_names.insert(op.name) {
                names.push(op.name);
            }
            if runs.get(run).is_none_or(|run| run.gpu != op.gpu) {
                run = runs.iter().position(|run| run.gpu == op.gpu).unwrap_or_else(|| {
                    runs.push(Run {
                        gpu: op.gpu,
                        rows: Vec::new(),
                        sorted: true,
                        last_start: i64::MIN,
                    });
                    runs.len() - 1
                });
            }
            let run = &mut runs[run];
            run.sorted &= run.last_start <= op.start;
            run.last_start = op.start;
            run.rows.push(row as u16);
        }
        Self { source, rows, runs, names, total_duration, reversed, out_of_range }
    }
}

impl<'parts> Survey<'parts> {
    pub(super) fn of(parts: &'parts [Part]) -> Self {
        let pieces = parts.iter().enumerate().flat_map(|(source, part)| {
            let pieces = part.ops.iter().flat_map(|chunk| chunk.chunks(ROWS_PER_TASK));
            pieces.map(move |rows| (source, rows))
        });
        let far = vec![OnceLock::new(); parts.len()];
        let pieces: Vec<_> = pieces.collect();
        let chunks = pieces.into_par_iter().map(|(source, rows)| {
            Chunk::survey(source, rows, |gpu| {
                far[source].get_or_init(|| far_from_zero(&parts[source])).contains(&gpu)
            })
        });
        Self { parts, chunks: chunks.collect() }
    }

    /// The file and id of each device that ran ops.
    pub(super) fn recorded_gpus(&self) -> BTreeSet<(usize, i32)> {
        let gpus = |chunk: &'_ Chunk| {
            chunk.runs.iter().map(|run| (chunk.source, run.gpu)).collect::<Vec<_>>()
        };
        self.chunks.iter().flat_map(gpus).collect()
    }

    /// Also sets each GPU's range of rows.
    pub(super) fn into_columns(
        self,
        numbering: &mut Numbering,
        host: &Host,
        health: &mut Health,
    ) -> Result<Ops, AssembleError> {
        self.check(health)?;
        let (names, translations) = self.translate();
        let order = self.order(numbering);

        let rows = order.len();
        let [mut id, mut start, mut end, mut queue] = [(); 4].map(|()| vec![0; rows]);
        let mut kind = vec![OpKind::default(); rows];
        let mut links: [Vec<Link>; 3] = Default::default();
        links.par_iter_mut().for_each(|column| column.resize(rows, Link::NONE));
        let [mut name, mut call, mut marker] = links;
        let tasks = (
            order.par_chunks(ROWS_PER_TASK),
            id.par_chunks_mut(ROWS_PER_TASK),
            start.par_chunks_mut(ROWS_PER_TASK),
            end.par_chunks_mut(ROWS_PER_TASK),
            queue.par_chunks_mut(ROWS_PER_TASK),
            kind.par_chunks_mut(ROWS_PER_TASK),
            name.par_chunks_mut(ROWS_PER_TASK),
            call.par_chunks_mut(ROWS_PER_TASK),
            marker.par_chunks_mut(ROWS_PER_TASK),
        );
        tasks.into_par_iter().for_each(
            |(order, id, start, end, queue, kind, name, call, marker)| {
                let mut cursor = 0;
                for (row, &place) in order.iter().enumerate() {
                    let (op, source) = self.op_at(place);
                    let file = &translations[source];
                    id[row] = op.id + file.id_offset;
                    start[row] = op.start;
                    end[row] = op.end;
                    queue[row] = op.queue;
                    kind[row] = op.kind;
                    name[row] = file.names[name_slot(op.name)];
                    call[row] = op.call.shifted(file.calls_before);
                    marker[row] = match call[row].row() {
                        Some(call) if !op.marker.is_some() => host.marker_around(call, &mut cursor),
                        _ => op.marker.shifted(file.markers_before),
                    };
                }
            },
        );
        Ok(Ops {
            id: id.into(),
            start: start.into(),
            end: end.into(),
            queue: queue.into(),
            kind,
            name: names.into_column(name),
            call,
            marker,
        })
    }

    /// An op, and the file that it is from.
    #[inline]
    fn op_at(&self, place: Place) -> (&OpRow, usize) {
        let chunk = &self.chunks[place as usize / ROWS_PER_TASK];
        (&chunk.rows[place as usize % ROWS_PER_TASK], chunk.source)
    }

    fn check(&self, health: &mut Health) -> Result<(), AssembleError> {
        if self.chunks.len() > MAX_CHUNKS {
            return Err(AssembleError::TooManyRows);
        }
        health.record(
            "op_ends_before_start",
            Severity::Warning,
            self.chunks.iter().map(|chunk| chunk.reversed).sum(),
            "GPU ops end before they start, so their timestamps were not recorded properly. They \
             are left out of `ops` and of every total.",
        );
        health.record(
            "op_time_out_of_range",
            Severity::Warning,
            self.chunks.iter().map(|chunk| chunk.out_of_range).sum(),
            "GPU ops have timestamps that no clock gave, such as a start of zero. They are left out of \
             `ops` and of every total.",
        );
        let total: i128 = self.chunks.iter().map(|chunk| chunk.total_duration).sum();
        i64::try_from(total).map(drop).map_err(|_| AssembleError::DurationsTooLarge)
    }

    fn translate(&self) -> (Dictionary<'parts>, Vec<Translation>) {
        let (mut calls, mut markers) = (0, 0);
        let mut translations = Vec::new();
        for part in self.parts {
            translations.push(Translation {
                names: vec![Link::NONE; part.text.len() + 1],
                id_offset: part.source.id_offset,
                calls_before: calls,
                markers_before: markers,
            });
            calls += row_count(&part.calls);
            markers += row_count(&part.markers);
        }
        let mut dictionary = Dictionary::default();
        for chunk in &self.chunks {
            for &name in &chunk.names {
                let key = &mut translations[chunk.source].names[name_slot(name)];
                if !key.is_some() {
                    let text = self.parts[chunk.source].text.get(name);
                    *key = dictionary.key(text.filter(|text| !text.is_empty()).unwrap_or(UNNAMED));
                }
            }
        }
        (dictionary, translations)
    }

    /// Where each row of the result comes from. Ops that start together keep the files' order.
    fn order(&self, numbering: &mut Numbering) -> Vec<Place> {
        let mut runs_of_gpu = vec![Vec::new(); numbering.gpus.len()];
        for (index, chunk) in self.chunks.iter().enumerate() {
            for run in &chunk.runs {
                runs_of_gpu[numbering.place(chunk.source, run.gpu)].push((index as u32, run));
            }
        }
        let mut rows = 0;
        for (gpu, runs) in numbering.gpus.iter_mut().zip(&runs_of_gpu) {
            gpu.ops = rows..rows + runs.iter().map(|(_, run)| run.rows.len()).sum::<usize>();
            rows = gpu.ops.end;
        }

        let mut order = vec![0; rows];
        let mut rest = order.as_mut_slice();
        let shares: Vec<_> =
            numbering.gpus.iter().filter_map(|gpu| rest.split_off_mut(..gpu.ops.len())).collect();
        shares.into_par_iter().zip(runs_of_gpu).for_each(|(share, runs)| self.fill(share, &runs));
        order
    }

    fn fill(&self, order: &mut [Place], runs: &[(u32, &Run)]) {
        let start = |&place: &Place| self.op_at(place).0.start;
        let (mut sorted, mut last_start) = (true, i64::MIN);
        let mut slots = order.iter_mut();
        for &(chunk, run) in runs {
            sorted &= run.sorted && last_start <= start(&place(chunk, run.rows[0]));
            last_start = run.last_start;
            run.rows.iter().zip(&mut slots).for_each(|(&row, slot)| *slot = place(chunk, row));
        }
        if !sorted {
            // A stable sort, which is quick on the nearly sorted rows that tracers write.
            let mut keyed: Vec<_> = order.iter().map(|place| (start(place), *place)).collect();
            keyed.par_sort_by_key(|&(start, _)| start);
            order.iter_mut().zip(keyed).for_each(|(slot, (_, place))| *slot = place);
        }
    }
}
