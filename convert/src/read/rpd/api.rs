//! `rocpd_api`: host calls, and RPD's markers.

use std::mem::replace;

use rtl_model::{CallRow, Link, MarkerRow, TextId, TextPool, UNKNOWN, known};

use super::exported::PARENT_TABLE;
use super::strings::Strings;
use super::tally::{Fault, Tally};
use super::vocabulary::Call;
use super::{File, id_column, trim};
use crate::read::row_index::RowIndex;
use crate::sqlite::{Column, Error, Row};

const CALLS_PER_LIST: usize = 2048;

#[derive(Default)]
pub(super) struct Api {
    pub(super) calls: Vec<Vec<CallRow>>,
    pub(super) markers: Vec<Vec<MarkerRow>>,
    pub(super) call_index: RowIndex,
    pub(super) marker_index: RowIndex,
    /// The process, if all rows are of one.
    pub(super) only_pid: Option<i64>,
}

struct Reader<'read> {
    id: Column,
    pid: Column,
    tid: Column,
    start: Column,
    end: Column,
    name: Column,
    domain: Column,
    category: Column,
    args: Column,
    strings: &'read Strings,
    arguments: &'read Strings,
    domains: [TextId; Call::DOMAINS.len()],
}

#[derive(Default)]
struct Chunk {
    calls: Vec<CallRow>,
    /// The calls before those. One list that grew would be copied, and leave room unused.
    full: Vec<Vec<CallRow>>,
    markers: Vec<MarkerRow>,
    call_index: RowIndex,
    marker_index: RowIndex,
    /// The least and the greatest.
    pids: Option<(i64, i64)>,
    string_cursor: usize,
    argument_cursor: usize,
    tally: Tally,
}

pub(super) fn read(
    file: File,
    strings: &Strings,
    pool: &mut TextPool,
    tally: &mut Tally,
) -> Result<Api, Error> {
    let Some(table) = file.database.table("rocpd_api") else { return Ok(Api::default()) };
    let unique = file.database.table("rocpd_ustring");
    let unique = unique.map(|table| Strings::read(file, table, pool, tally)).transpose()?;
    let reader = Reader {
        id: id_column(table),
        pid: table.column("pid"),
        tid: table.column("tid"),
        start: table.column("start"),
        end: table.column("end"),
        name: table.column("apiName_id"),
        domain: table.column("domain_id"),
        category: table.column("category_id"),
        args: table.column("args_id"),
        strings,
        arguments: unique.as_ref().unwrap_or(strings),
        domains: Call::DOMAINS.map(|domain| pool.push(domain)),
    };
    let chunks = file.database.scan_and_finish(
        table,
        file.progress,
        |_| Chunk::default(),
        #[inline(always)]
        |chunk, row| reader.add(chunk, row),
        |chunk| {
            trim(&mut chunk.calls);
            trim(&mut chunk.markers);
        },
    )?;

    let mut pids = chunks.iter().filter_map(|chunk| chunk.pids).flat_map(<[i64; 2]>::from);
    let only_pid = pids.next().filter(|&first| pids.all(|pid| pid == first)).and_then(known);
    let mut api = Api { only_pid, ..Api::default() };
    let (mut call_indexes, mut marker_indexes) = (Vec::new(), Vec::new());
    for chunk in chunks {
        api.calls.extend(chunk.full.into_iter().chain([chunk.calls]));
        api.markers.push(chunk.markers);
        call_indexes.push(chunk.call_index);
        marker_indexes.push(chunk.marker_index);
        tally.add(&chunk.tally);
    }
    (api.call_index, api.marker_index) =
        (RowIndex::join(call_indexes), RowIndex::join(marker_indexes));
    let repeats = api.call_index.drop_repeats() + api.marker_index.drop_repeats();
    tally.count_many(Fault::DuplicateId, repeats);
    Ok(api)
}

/// Sets the markers' parents, if the file lists them. Returns whether it does.
pub(super) fn read_parents(file: File, api: &mut Api) -> Result<bool, Error> {
    let Some(table) = file.database.table(PARENT_TABLE) else { return Ok(false) };
    let (child, parent) = (table.column("api_ptr_id"), table.column("parent_id"));
    let visit = |(pairs, cursor): &mut (Vec<(usize, Link)>, usize), row: &Row| {
        let mut find = |column| api.marker_index.find(row.integer(column)?, cursor).row();
        pairs.extend(find(child).map(|child| (child, Link::from(find(parent)))));
    };
    let chunks = file.scan(table, |_| Default::default(), visit)?;
    let mut markers = api.markers.concat();
    for (child, parent) in chunks.into_iter().flat_map(|(pairs, _)| pairs) {
        markers[child].parent = parent;
    }
    api.markers = vec![markers];
    Ok(true)
}

impl Reader<'_> {
    #[inline(always)]
    fn add(&self, chunk: &mut Chunk, row: &Row) {
        let Chunk { string_cursor, argument_cursor, tally, .. } = chunk;
        let (Some(id), Some(start), Some(end)) =
            (row.integer(self.id), row.integer(self.start), row.integer(self.end))
        else {
            return tally.count(Fault::UnusableRow);
        };
        let (pid, tid) = (tally.optional(row, self.pid), tally.optional(row, self.tid));
        let (least, greatest) = chunk.pids.unwrap_or((pid, UNKNOWN));
        chunk.pids = Some((least.min(pid), greatest.max(pid)));
        let name = self.strings.get(row, self.name, string_cursor, tally);
        let args = self.arguments.get(row, self.args, argument_cursor, tally).text;
        let domain = self.strings.get(row, self.domain, string_cursor, tally);
        let category = self.strings.get(row, self.category, string_cursor, tally);
        let label = match (name.as_call, domain.as_call, category.as_call) {
            (Call::Marker, ..) => Some(args),
            (_, Call::Annotation, _) | (.., Call::Annotation) => Some(name.text),
            _ => None,
        };
        if let Some(name) = label {
            chunk.marker_index.push(id);
            let parent = Link::NONE;
            return chunk.markers.push(MarkerRow { id, pid, tid, start, end, name, parent });
        }
        let domain = match name.as_call.domain() {
            Some(implied) if !domain.text.is_some() => self.domains[implied],
            _ => domain.text,
        };
        if chunk.calls.len() == CALLS_PER_LIST {
            chunk.full.push(replace(&mut chunk.calls, Vec::with_capacity(CALLS_PER_LIST)));
        }
        chunk.call_index.push(id);
        chunk.calls.push(CallRow { id, pid, tid, start, end, domain, name: name.text, args });
    }
}
