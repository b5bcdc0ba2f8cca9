//! The global definitions and the anchor. Each definition comes after those that it refers to.

use std::io;
use std::ops::RangeInclusive;
use std::path::Path;

use foldhash::HashMap;

use super::encoding::{
    ChunkFile, DEFINITION_CHUNK_BYTES, END_OF_FILE, EVENT_CHUNK_BYTES, Fields, HEADER,
};

/// A string has to fit in a chunk, even if it is all zeros, which take three bytes each.
const MAX_TEXT_BYTES: usize = DEFINITION_CHUNK_BYTES / 4;
const TICKS_PER_SECOND: u64 = 1_000_000_000;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Tag {
    Clock = 5,
    String = 10,
    Attribute = 11,
    SystemNode = 12,
    LocationGroup = 13,
    Location = 14,
    Region = 15,
    MetricMember = 19,
    MetricClass = 20,
}

#[derive(Clone, Copy)]
pub(super) enum ValueType {
    Int64 = 8,
    Double = 10,
}

#[derive(Clone, Copy)]
pub(super) enum GroupType {
    Process = 1,
    Accelerator = 2,
}

#[derive(Clone, Copy)]
pub(super) enum LocationType {
    Thread = 1,
    Stream = 2,
    Metric = 3,
}

#[derive(Clone, Copy)]
pub(super) enum Role {
    Unknown = 0,
    Function = 1,
    Code = 4,
    Barrier = 15,
    DataTransfer = 30,
}

#[derive(Clone, Copy)]
pub(super) enum Paradigm {
    Unknown = 0,
    User = 1,
    Cuda = 5,
    MeasurementSystem = 6,
    Hip = 23,
}

#[derive(Clone, Copy)]
pub(super) struct Region<'text> {
    pub(super) name: &'text str,
    pub(super) description: &'text str,
    pub(super) role: Role,
    pub(super) paradigm: Paradigm,
}

#[derive(Default)]
pub(super) struct Definitions {
    records: Vec<Fields>,
    counts: HashMap<Tag, u32>,
    strings: HashMap<String, u32>,
}

impl Definitions {
    pub(super) fn new(ticks: RangeInclusive<u64>) -> Self {
        let mut clock = Fields::default();
        clock.number(TICKS_PER_SECOND).number(*ticks.start()).number(ticks.end() - ticks.start());
        // The time of day is not known.
        clock.undefined();
        let mut this = Self::default();
        this.push(Tag::Clock, &clock);
        this.string("");
        this
    }

    fn push(&mut self, tag: Tag, fields: &Fields) {
        let mut record = Fields::default();
        record.record(tag as u8, fields);
        self.records.push(record);
    }

    /// Gives the definition the next id of its kind, which is its first field.
    fn define(&mut self, tag: Tag, rest: impl FnOnce(&mut Fields) -> &mut Fields) -> u32 {
        let count = self.counts.entry(tag).or_default();
        let id = std::mem::replace(count, *count + 1);
        self.push(tag, rest(Fields::default().number(id)));
        id
    }

    fn string(&mut self, text: &str) -> u32 {
        if let Some(&id) = self.strings.get(text) {
            return id;
        }
        let fitting = &text[..text.floor_char_boundary(MAX_TEXT_BYTES)];
        let id = self.define(Tag::String, |fields| fields.text(fitting));
        self.strings.insert(text.into(), id);
        id
    }

    pub(super) fn attribute(&mut self, name: &str, description: &str) -> u32 {
        let [name, description] = [name, description].map(|text| self.string(text));
        let value_type = ValueType::Int64 as u8;
        self.define(Tag::Attribute, |it| it.number(name).byte(value_type).number(description))
    }

    pub(super) fn system_node(&mut self, name: &str, class: &str, parent: Option<u32>) -> u32 {
        let [name, class] = [name, class].map(|text| self.string(text));
        self.define(Tag::SystemNode, |it| it.number(name).number(class).optional(parent))
    }

    /// An accelerator names the process that uses it as its `creator`.
    pub(super) fn group(
        &mut self,
        name: &str,
        kind: GroupType,
        node: u32,
        creator: Option<u32>,
    ) -> u32 {
        let name = self.string(name);
        self.define(Tag::LocationGroup, |it| {
            it.number(name).byte(kind as u8).number(node).optional(creator)
        })
    }

    pub(super) fn location(&mut self, name: &str, kind: LocationType, events: u64, group: u32) {
        let name = self.string(name);
        self.define(Tag::Location, |it| {
            it.number(name).byte(kind as u8).number(events).number(group)
        });
    }

    pub(super) fn region(&mut self, region: Region) -> u32 {
        let [name, description] = [region.name, region.description].map(|it| self.string(it));
        self.define(Tag::Region, |it| {
            // OTF2 1.0's type of region, then the source file and its first and last line.
            it.number(name).number(description).byte(0).undefined().number(0_u8).number(0_u8);
            // The canonical name, and at the end flags.
            it.number(name).byte(region.role as u8).byte(region.paradigm as u8).number(0_u8)
        })
    }

    /// A metric of one value, which holds until its next reading.
    pub(super) fn metric(&mut self, name: &str) -> u32 {
        const ABSOLUTE_NEXT: u8 = 49;
        const DECIMAL: u8 = 1;
        const ASYNCHRONOUS: u8 = 2;
        const RECORDED_BY_GPU: u8 = 3;
        let [name, none] = [name, ""].map(|text| self.string(text));
        let member = self.define(Tag::MetricMember, |it| {
            it.number(name).number(none).byte(0).byte(ABSOLUTE_NEXT).byte(ValueType::Double as u8);
            // The exponent and the unit.
            it.byte(DECIMAL).number(0_u8).number(none)
        });
        self.define(Tag::MetricClass, |it| {
            it.byte(1).number(member).byte(ASYNCHRONOUS).byte(RECORDED_BY_GPU)
        })
    }

    pub(super) fn write(&self, path: &Path) -> io::Result<()> {
        let mut file = ChunkFile::create(path, DEFINITION_CHUNK_BYTES)?;
        self.records.iter().try_for_each(|record| file.definition(record))?;
        file.finish().map(drop)
    }

    /// The file that readers open.
    pub(super) fn anchor(&self, description: &str) -> Vec<u8> {
        const ANCHOR_AND_TRACE_FORMAT: [u8; 2] = [3, 2];
        const LIBRARY_VERSION: [u8; 3] = [3, 0, 0];
        const POSIX_FILES_UNCOMPRESSED: [u8; 2] = [1, 1];
        let locations = self.counts.get(&Tag::Location).copied().unwrap_or(0);
        let sizes = |sizes: [usize; 2]| sizes.map(|size| (size as u64).to_le_bytes()).concat();
        let mut texts = Fields::default();
        // The machine, the creator and a description.
        texts.text("").text(concat!("rtl ", env!("CARGO_PKG_VERSION"))).text(description);
        [
            &HEADER[..],
            b"OTF2\0",
            &ANCHOR_AND_TRACE_FORMAT,
            &LIBRARY_VERSION,
            &sizes([EVENT_CHUNK_BYTES, DEFINITION_CHUNK_BYTES]),
            &POSIX_FILES_UNCOMPRESSED,
            &sizes([locations as usize, self.records.len()]),
            &texts.0,
            // No properties, an id for the trace, and no snapshots or thumbnails.
            &0_u32.to_le_bytes(),
            &fastrand::u64(1..).to_le_bytes(),
            &[0; 8],
            &END_OF_FILE,
            &[0],
        ]
        .concat()
    }
}
