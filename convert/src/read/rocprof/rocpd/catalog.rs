//! The tables that events refer to: names, threads, agents, kernels and counters.

use rtl_model::{Device, TextId, UNKNOWN};
use serde_json::Value;

use super::set::{ById, Row, Set};
use crate::read::rocprof::agents::{Description, Gpus, HOST_STRIDE};
use crate::read::rocprof::recording::{Process, Recording, domain_of};
use crate::read::rocprof::tally::Tally;
use crate::sqlite::Error;

/// Schema 3 has these in every table of events. Schema 4 has the track, and 4.0 ids of times.
pub(super) const PLACE: [&str; 10] = [
    "pid", "tid", "agent_id", "queue_id", "track_id", "start", "end", "start_id", "end_id",
    "event_id",
];

pub(super) struct Catalog {
    set: u64,
    pub(super) strings: ById<TextId>,
    pub(super) events: ById<Event>,
    /// The number of each agent that is a GPU.
    pub(super) gpus: ById<i32>,
    pub(super) kernels: ById<Kernel>,
    /// A counter's name and agent.
    pub(super) counters: ById<(TextId, Option<i64>)>,
    /// The ids of a process, a thread, an agent, a queue and a name.
    pub(super) tracks: ById<[Option<i64>; 5]>,
    pub(super) times: ById<i64>,
    pids: ById<i64>,
    tids: ById<i64>,
}

pub(super) struct Event {
    /// `stack_id`, which a dispatch shares with its call. `correlation_id` is the user's own.
    pub(super) correlation: i64,
    pub(super) kind: EventKind,
}

#[derive(Clone, Copy)]
pub(super) enum EventKind {
    Marker { message: TextId },
    Other { domain: TextId },
}

pub(super) struct Kernel {
    pub(super) name: TextId,
    pub(super) registers: [Option<i64>; 3],
}

/// Where and when an event took place.
#[derive(Clone, Copy)]
pub(super) struct EventContext {
    pub(super) process: Process,
    pub(super) pid: i64,
    pub(super) tid: i64,
    pub(super) agent: Option<i64>,
    pub(super) queue: i64,
    pub(super) start: i64,
    pub(super) end: i64,
    pub(super) event: Option<i64>,
}

impl Catalog {
    pub(super) fn read(
        set: &Set,
        gpus: &mut Gpus,
        into: &mut Recording,
        tally: &mut Tally,
    ) -> Result<Self, Error> {
        let text = |row: &Row| Some(row.text(0).unwrap_or_default());
        let strings = set.mapped_by_id("string", ["string"], text, |it| into.name(&it, tally))?;
        let events = events(set, &strings, into, tally)?;
        let kernels = set.mapped_by_id(
            "info_kernel_symbol",
            ["display_name", "kernel_name", "arch_vgpr_count", "accum_vgpr_count", "sgpr_count"],
            |row| Some((row.text(0).or_else(|| row.text(1))?, row.integers(2))),
            |(name, registers)| Kernel { name: into.name(&name, tally), registers },
        )?;
        let counters = set.mapped_by_id(
            "info_pmc",
            ["name", "agent_id"],
            |row| Some((row.text(0)?, row.integer(1))),
            |(name, agent)| (into.name(&name, tally), agent),
        )?;
        let track = ["pid", "tid", "agent_id", "queue_id", "name_id"];
        Ok(Self {
            set: set.number,
            strings,
            events,
            gpus: gpus_of(set, gpus)?,
            kernels,
            counters,
            tracks: set.by_id("track", track, |row| Some(row.integers(0)))?,
            times: set.by_id("timestamp", ["value"], |row| row.integer(0))?,
            pids: set.by_id("info_process", ["pid"], |row| row.integer(0))?,
            tids: set.by_id("info_thread", ["tid"], |row| row.integer(0))?,
        })
    }

    /// Of a row that starts with the columns [`PLACE`].
    #[inline]
    pub(super) fn place(&self, row: &Row) -> Option<EventContext> {
        let [pid, tid, agent, queue, track, start, end, start_id, end_id, event] = row.integers(0);
        let time = |value: Option<i64>, id| value.or_else(|| self.times.get(id).copied());
        let times = (time(start, start_id)?, time(end, end_id)?);
        Some(self.place_on(track, [pid, tid, agent, queue], times, event))
    }

    /// `own` has the ids that a row gives itself, where its track has the others.
    #[inline]
    pub(super) fn place_on(
        &self,
        track: Option<i64>,
        own: [Option<i64>; 4],
        (start, end): (i64, i64),
        event: Option<i64>,
    ) -> EventContext {
        let track = self.tracks.get(track).copied().unwrap_or_default();
        let [pid, tid, agent, queue] = std::array::from_fn(|id| own[id].or(track[id]));
        EventContext {
            process: self.set << 40 ^ pid.unwrap_or(0).cast_unsigned(),
            pid: self.pids.get(pid).copied().unwrap_or(UNKNOWN),
            tid: self.tids.get(tid).copied().unwrap_or(UNKNOWN),
            queue: queue.unwrap_or(UNKNOWN),
            agent,
            start,
            end,
            event,
        }
    }

    #[inline]
    pub(super) fn correlation(&self, place: &EventContext) -> i64 {
        self.events.get(place.event).map_or(UNKNOWN, |event| event.correlation)
    }
}

fn events(
    set: &Set,
    strings: &ById<TextId>,
    into: &mut Recording,
    tally: &mut Tally,
) -> Result<ById<Event>, Error> {
    // Schema 3 keeps categories among the strings.
    let categories = set.by_id("info_category", ["name"], |row| row.text(0))?;
    let has_categories = set.table("info_category").is_some();
    let read = |row: &Row| {
        let extdata = row.borrowed(2).filter(|json| json.contains("\"message\""));
        let message = extdata.and_then(|json| {
            serde_json::from_str::<Value>(&json)
                .ok()?
                .get("message")?
                .as_str()
                .map(Box::<str>::from)
        });
        Some((row.integer(0).unwrap_or(UNKNOWN), row.integer(1), message))
    };
    let mut domains = foldhash::HashMap::default();
    let columns = ["stack_id", "category_id", "extdata"];
    set.mapped_by_id("event", columns, read, |(correlation, category, message)| {
        let domain = *domains.entry(category).or_insert_with(|| {
            let name = match has_categories {
                true => categories.get(category).map(String::as_str),
                false => strings.get(category).and_then(|&name| into.text.get(name)),
            };
            domain_of(name.unwrap_or_default()).map(|domain| into.name(&domain, tally))
        });
        let message = into.name(&message.unwrap_or_default(), tally);
        let kind =
            domain.map_or(EventKind::Marker { message }, |domain| EventKind::Other { domain });
        Event { correlation, kind }
    })
}

/// The number in the file of each of the set's agents that is a GPU.
fn gpus_of(set: &Set, gpus: &mut Gpus) -> Result<ById<i32>, Error> {
    let hosts =
        set.by_id("info_node", ["hostname", "hash"], |row| Some((row.text(0), row.integer(1))))?;
    let columns = ["type", "type_index", "nid", "name", "product_name", "extdata"];
    let read = |row: &Row| {
        row.text(0).filter(|kind| kind.eq_ignore_ascii_case("GPU"))?;
        let ordinal = row.integer(1).filter(|&ordinal| (0..HOST_STRIDE.into()).contains(&ordinal));
        let named = [("name", 3), ("product_name", 4)];
        let named =
            named.into_iter().filter_map(|(name, place)| Some((name.into(), row.text(place)?)));
        let description = named.chain(members(&row.text(5).unwrap_or_default())).collect();
        Some((ordinal, row.integer(2), Description(description)))
    };
    let mut gpus_seen = 0;
    set.mapped_by_id("info_agent", columns, read, |(ordinal, node, description)| {
        gpus_seen += 1;
        let ordinal = ordinal.map_or(gpus_seen - 1, |ordinal| ordinal as i32);
        let (name, machine) = hosts.get(node).cloned().unwrap_or_default();
        let host = format!("{name:?} {machine:?}");
        let address = description.address().unwrap_or_else(|| ordinal.to_string());
        let identity = name.is_some().then(|| format!("{host} {address}"));
        gpus.number(Some(host), Device { identity, host: name, ..description.device(ordinal) })
    })
}

/// Those of a JSON object that are numbers or strings.
fn members(json: &str) -> impl Iterator<Item = (String, String)> + use<> {
    let object: serde_json::Map<_, _> = serde_json::from_str(json).unwrap_or_default();
    object.into_iter().filter_map(|(name, value)| match value {
        Value::Number(number) => Some((name, number.to_string())),
        Value::String(text) => Some((name, text)),
        _ => None,
    })
}
