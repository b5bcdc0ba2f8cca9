//! The tables whose rows are kept or changed by their values: metadata, telemetry, GPUs and
//! processes.

use std::borrow::Cow;

use rtl_model::UNKNOWN;
use rusqlite::types::ValueRef;
use rusqlite::{Result, Row};

use super::{Copier, File, integer};
use crate::arguments;
use crate::write::rpd::merge::catalog::Table;

/// The places of columns.
pub(super) enum Special {
    None,
    Gpus { id: usize },
    Metadata { tag: usize, value: usize },
    Processes { command: usize },
    HostSamples { time: usize },
    Monitor { kind: Option<usize>, device: usize, start: usize },
}

pub(super) enum Verdict {
    Keep,
    /// Keep it, with this value in the column at this place.
    Set(usize, i64),
    SetText(usize, String),
    Drop,
}

impl Special {
    pub(super) fn of(table: &Table) -> Self {
        let [tag, value, kind, device, start] =
            ["tag", "value", "deviceType", "deviceId", "start"].map(|name| table.place(name));
        match (tag.zip(value), device.zip(start)) {
            (Some((tag, value)), _) if table.is("rocpd_metadata") => Self::Metadata { tag, value },
            (_, Some((device, start))) if table.is("rocpd_monitor") => {
                Self::Monitor { kind, device, start }
            }
            _ if table.is("rtl_host_sample") => {
                table.place("time").map_or(Self::None, |time| Self::HostSamples { time })
            }
            _ if table.is("rtl_gpu") => {
                table.place("gpuId").map_or(Self::None, |id| Self::Gpus { id })
            }
            _ if table.is(arguments::PROCESS_TABLE) => {
                table.place("command").map_or(Self::None, |command| Self::Processes { command })
            }
            _ => Self::None,
        }
    }
}

impl Copier<'_> {
    #[inline]
    pub(super) fn judge(&mut self, file: &File, special: &Special, row: &Row) -> Result<Verdict> {
        Ok(match *special {
            Special::None => Verdict::Keep,
            // An unused device's id may have gone to another, and files may share a device.
            Special::Gpus { id } => {
                match integer(row.get_ref(id)?).and_then(|id| file.gpus.get(&id)) {
                    Some(&number) if self.seen.gpus.insert(number) => Verdict::Keep,
                    None if self.export.trace.sources.len() == 1 => Verdict::Keep,
                    _ => Verdict::Drop,
                }
            }
            Special::Metadata { tag, value } => {
                let tag = row.get_ref(tag)?.as_str().unwrap_or_default();
                match integer(row.get_ref(value)?) {
                    _ if !self.seen.metadata.keeps(tag, self.export.trace.sources.len() > 1) => {
                        Verdict::Drop
                    }
                    Some(pid) if tag == "pid" => {
                        Verdict::Set(value, self.processes.pid(file.source, pid))
                    }
                    _ => {
                        let text = arguments::of_metadata(tag, &text(row.get_ref(value)?));
                        text.map_or(Verdict::Keep, |text| Verdict::SetText(value, text))
                    }
                }
            }
            Special::Processes { .. }
                if arguments::are_kept(&self.export.trace.sources[file.source]) =>
            {
                Verdict::Keep
            }
            Special::Processes { command } => {
                Verdict::SetText(command, arguments::of_command(&text(row.get_ref(command)?)))
            }
            Special::HostSamples { time } => match integer(row.get_ref(time)?) {
                Some(time) if self.trims && !self.host_samples.contains(&time) => Verdict::Drop,
                _ => Verdict::Keep,
            },
            Special::Monitor { kind, device, start } => {
                let kind = kind.map(|kind| row.get_ref(kind)).transpose()?;
                let kind = kind.and_then(|kind| kind.as_str().ok()).unwrap_or("gpu");
                let (id, time) = (integer(row.get_ref(device)?), integer(row.get_ref(start)?));
                let sample = id.zip(time).filter(|_| kind.eq_ignore_ascii_case("gpu"));
                match (sample.map(|(id, time)| self.sample_gpu(file, id, time)), &file.kept) {
                    (Some(Some(gpu)), _) => Verdict::Set(device, gpu),
                    (_, None) => Verdict::Keep,
                    (None, Some(kept)) if time.is_some_and(|it| kept.span.contains(&it)) => {
                        Verdict::Keep
                    }
                    (_, Some(_)) => Verdict::Drop,
                }
            }
        })
    }

    /// The device id to write for a sample, if the trace has it. A device whose recorded id has
    /// become ambiguous gets a negative one.
    fn sample_gpu(&self, file: &File, id: i64, time: i64) -> Option<i64> {
        let has = |gpu| self.samples.contains(&(gpu, time));
        match file.gpus.get(&id) {
            Some(&number) => has(number).then_some(number),
            None if has(UNKNOWN) && self.is_ambiguous(id) || !has(id) => {
                has(UNKNOWN).then_some(id.min(!id))
            }
            None => Some(id),
        }
    }

    fn is_ambiguous(&self, id: i64) -> bool {
        let mut renumbered =
            self.export.trace.gpus.iter().filter(|gpu| gpu.number != gpu.source_id);
        id < 0 || renumbered.any(|gpu| gpu.number == id || gpu.source_id == id)
    }
}

fn text(value: ValueRef<'_>) -> Cow<'_, str> {
    String::from_utf8_lossy(value.as_bytes().unwrap_or_default())
}
