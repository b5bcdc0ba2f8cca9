//! Decides what stands for each name of some runs, alike in all of them.

mod files;
mod thread_trace;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use foldhash::{HashMap, HashSet};
use itertools::Itertools;
use rayon::prelude::*;
use rtl_model::{Health, Rewrite, Severity, Source, ThreadTrace, Trace};

use super::people::{People, Who};
use super::scrub::Scrubber;
use super::{HOST, REDACTED, allowed};
use crate::{Analysis, stacks};

const REDACTED_DETAIL: &str = "Host names, paths, command lines and call arguments are left out, \
    and with them most metadata, input shapes and the headroom that comes from those. Every other number stands.";

/// How much is left out.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Privacy {
    /// Users, hosts, command lines, and the folders above a package.
    Anonymous,
    /// Every path and file name too, call arguments, and most metadata.
    Redacted,
}

/// Names that differed still differ, and equal ones stay equal, so runs compare as they did.
#[derive(Default)]
pub struct Anonymiser {
    people: People,
    /// For [`Privacy::Redacted`].
    scrubber: Option<Scrubber>,
    /// The names that change.
    names: HashMap<String, String>,
    files: HashMap<PathBuf, PathBuf>,
    tagged: HashMap<(String, String), String>,
}

impl Anonymiser {
    /// `paths` are what the user called the runs, if those are shown.
    pub fn new(runs: &[&Analysis], paths: &[&Path], privacy: Privacy) -> Self {
        let traces: Vec<_> = runs.iter().map(|run| run.trace()).collect();
        let sources: Vec<_> = traces.iter().flat_map(|trace| &trace.sources).collect();
        let scrubber = (privacy == Privacy::Redacted).then(|| Scrubber::of(&traces, paths));
        let mut this = Self { scrubber, ..Self::default() };
        let hosts =
            traces.iter().flat_map(|trace| &trace.gpus).filter_map(|gpu| gpu.host.as_deref());
        let metadata = sources.iter().flat_map(|source| &source.metadata);
        let files: Vec<_> = sources.iter().map(|source| source.path.as_path()).collect();
        let mut names: Vec<_> = traces.iter().flat_map(|trace| trace.names()).collect();
        let recorded = sources.iter().filter_map(|source| source.thread_trace.as_deref());
        names.extend(recorded.flat_map(thread_trace::names));
        let phases = runs.iter().flat_map(|run| &run.step_table().phase_names);
        let phases: Vec<_> = phases.map(String::as_str).collect();
        names.extend(&phases);

        // The GPUs' hosts come first, so that they count from 1.
        hosts.for_each(|host| drop(this.people.add(Who::Host, host)));
        for path in files.iter().chain(paths) {
            this.people.learn(&std::path::absolute(path).unwrap_or_default().to_string_lossy());
        }
        this.learn(metadata.map(|(tag, value)| (tag.as_str(), value.as_str())), &names);
        this.number_phases(&phases);
        this.name_files(paths, "run");
        this.name_files(&files, "file");
        this
    }

    /// For what is no trace: the `names` in it, and its values that have tags.
    pub fn of_names<'a>(
        tagged: impl IntoIterator<Item = (&'a str, &'a str)>,
        names: &[&str],
    ) -> Self {
        let mut this = Self::default();
        this.learn(tagged, names);
        this
    }

    fn learn<'a>(&mut self, tagged: impl IntoIterator<Item = (&'a str, &'a str)>, names: &[&str]) {
        for (tag, value) in tagged {
            self.people.learn(value);
            let stand_in = self.people.tagged(tag, value);
            self.tagged.extend(stand_in.map(|it| ((tag.into(), value.into()), it)));
        }
        names.iter().for_each(|name| self.people.learn(name));
        self.people.prepare_search();

        let changed = |&name: &&str| {
            let new = match &self.scrubber {
                Some(scrubber) => scrubber.name(name).into(),
                None => self.people.name(name),
            };
            (new != name).then(|| (name.to_owned(), new.into_owned()))
        };
        let changed: Vec<_> = names.par_iter().filter_map(changed).collect();
        let wanted: HashSet<&str> = changed.iter().map(|(_, new)| new.as_str()).collect();
        let in_use = names.iter().filter(|name| wanted.contains(*name));
        let mut uses: HashMap<&str, usize> = in_use.map(|&name| (name, 1)).collect();
        for (name, new) in &changed {
            self.names.entry(name.clone()).or_insert_with(|| {
                match uses.entry(new).and_modify(|count| *count += 1).or_insert(1) {
                    1 => new.clone(),
                    count => format!("{new} #{count}"),
                }
            });
        }
    }

    /// `‹path›` would say nothing of a phase that its number does not.
    fn number_phases(&mut self, phases: &[&str]) {
        for (nth, &phase) in (1..).zip(phases.iter().unique()).filter(|_| self.scrubber.is_some()) {
            self.names.entry(phase.into()).and_modify(|name| *name = format!("phase {nth}"));
        }
    }

    /// What stands for one of the names that it was given.
    pub fn known_name<'a>(&'a self, name: &'a str) -> &'a str {
        self.names.get(name).map_or(name, String::as_str)
    }

    /// For any text that a program wrote.
    pub fn text(&self, text: &str) -> String {
        match (self.names.get(text), &self.scrubber) {
            (Some(known), _) => known.clone(),
            (None, Some(scrubber)) => scrubber.name(text),
            (None, None) => self.people.name(text).into_owned(),
        }
    }

    /// For a sentence of our own, which may name files and flags.
    pub fn prose(&self, text: &str) -> String {
        if let Some(scrubber) = &self.scrubber {
            return scrubber.prose(text);
        }
        self.people.prose(&self.with_file_names(text))
    }

    /// For a value of metadata or a label that it was given.
    pub fn value(&self, tag: &str, value: &str) -> String {
        match self.tagged.get(&(tag.into(), value.into())) {
            Some(stand_in) => stand_in.clone(),
            None if tag.ends_with("version") && !value.contains(['/', ' ']) => value.into(),
            None => self.people.without_known(&self.text(value), true).into_owned(),
        }
    }

    /// For a cell of a table, whose column may say that it names somebody.
    pub fn cell(&mut self, column: &str, text: &str) -> String {
        // In a table, `args` are those of calls.
        let stand_in = (column != "args").then(|| self.people.tagged(column, text)).flatten();
        stand_in.unwrap_or_else(|| match column {
            "detail" | "description" | "sql" | "plan" => self.prose(text),
            _ => self.text(text),
        })
    }

    pub(super) fn selection(&self, text: &str) -> String {
        let quoted = text.split_once('\'').and_then(|(a, rest)| Some((a, rest.rsplit_once('\'')?)));
        match quoted {
            Some((before, (marker, after))) => {
                let marker =
                    self.scrubber.as_ref().map_or_else(|| self.text(marker), |it| it.name(marker));
                format!("{}'{marker}'{}", self.text(before), self.text(after))
            }
            None => self.text(text),
        }
    }

    /// For findings in our own words.
    pub(super) fn findings(&self, health: &Health) -> Health {
        health.reworded(|it| self.prose(&it.detail))
    }

    pub(super) fn trace(&self, whole: &Trace) -> Trace {
        let mut trace = whole.rewritten(self);
        trace.health = match &self.scrubber {
            Some(scrubber) => allowed::reading_health(&whole.health, scrubber),
            None => self.findings(&whole.health),
        };
        let is_redacted = self.scrubber.is_some();
        trace.health.record(REDACTED, Severity::Info, is_redacted.into(), REDACTED_DETAIL);
        trace
    }
}

impl Rewrite for Anonymiser {
    fn name<'a>(&'a self, name: &'a str) -> &'a str {
        self.known_name(name)
    }

    fn text(&self, text: &str) -> String {
        self.text(text)
    }

    /// Redacted, a file keeps only its number and whether it is Python's, unless everybody has it.
    fn frames(&self, names: &[&str]) -> Vec<String> {
        let mut numbers = HashMap::default();
        let frame = |&name| {
            let (file, function) = stacks::frame_parts(name);
            let plain = self.people.without_known(&self.people.name(file), true).into_owned();
            let file = if self.scrubber.is_some() && !(plain == file && stacks::is_well_known(file))
            {
                let next = numbers.len() + 1;
                let ending =
                    if file.ends_with(".py") || file.starts_with('<') { ".py" } else { "" };
                format!("‹file {}›{ending}", numbers.entry(file).or_insert(next))
            } else {
                plain
            };
            function.map_or(file.clone(), |function| format!("{file}: {}", self.text(function)))
        };
        names.iter().map(frame).collect()
    }

    fn host(&self, host: &str) -> String {
        self.people.stand_in(host).unwrap_or(HOST).into()
    }

    fn path(&self, source: &Source) -> PathBuf {
        self.path(&source.path).into()
    }

    fn metadata(&self, source: &Source) -> Vec<(String, String)> {
        let row = |(tag, value): &(String, String)| (self.text(tag), self.value(tag, value));
        match &self.scrubber {
            Some(scrubber) => allowed::metadata(&source.metadata, scrubber),
            None => source.metadata.iter().map(row).collect(),
        }
    }

    fn thread_trace(&self, source: &Source) -> Option<Arc<ThreadTrace>> {
        let recorded = source.thread_trace.as_deref().filter(|_| self.keeps_details());
        recorded.map(|recorded| Arc::new(self.of_thread_trace(recorded)))
    }

    fn keeps_details(&self) -> bool {
        self.scrubber.is_none()
    }
}
