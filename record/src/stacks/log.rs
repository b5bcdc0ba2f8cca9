//! Writes samples into the recording folder, each frame and thread once.

use std::fmt::Write as _;
use std::fs::File;
use std::io::{self, Write};
use std::rc::Rc;

use foldhash::HashMap;
use rtl_captured::StackLine;
use rtl_spool::Control;

use crate::Folder;

const LONGEST_FILE: usize = 80;
const LONGEST_FUNCTION: usize = 200;

/// `file: function`, by its place among the distinct ones.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Name(u32);

#[derive(Default)]
pub(super) struct Names {
    texts: Vec<Rc<str>>,
    places: HashMap<Rc<str>, Name>,
}

impl Names {
    /// No folder is ever recorded. Where a library has no symbols, its name stands alone.
    pub(super) fn of(&mut self, path: &str, function: Option<&str>) -> Name {
        let plain = |c: char| if c.is_control() || c == ';' { ' ' } else { c };
        let file = path.rsplit('/').next().unwrap_or(path).replace(": ", " ");
        let mut text: String = file.chars().take(LONGEST_FILE).map(plain).collect();
        if let Some(function) = function {
            text.extend(": ".chars().chain(function.chars().take(LONGEST_FUNCTION).map(plain)));
        }
        *self.places.entry(text.into()).or_insert_with_key(|text| {
            self.texts.push(Rc::clone(text));
            Name(self.texts.len() as u32 - 1)
        })
    }
}

pub(super) struct Log {
    file: File,
    control: Control,
    max_bytes: Option<u64>,
    bytes: u64,
    is_full: bool,
    lines: String,
    threads: u32,
    frames: HashMap<(u32, Name), u32>,
}

impl Log {
    pub(super) fn create(folder: &Folder, max_bytes: Option<u64>) -> io::Result<Self> {
        Ok(Self {
            file: File::create_new(folder.stacks())?,
            control: Control::open(folder.path())?,
            max_bytes,
            bytes: 0,
            is_full: false,
            lines: StackLine::FIRST.to_string(),
            threads: 0,
            frames: HashMap::default(),
        })
    }

    pub(super) fn is_open(&self) -> bool {
        !self.is_full && !self.control.is_paused().unwrap_or(true)
    }

    pub(super) fn add(&mut self, line: StackLine) {
        let _ = write!(self.lines, "{line}");
    }

    pub(super) fn thread(&mut self, pid: i32, tid: i32, rank: Option<u32>) -> u32 {
        self.add(StackLine::Thread { pid, tid, rank });
        self.threads += 1;
        self.threads
    }

    /// The number of the innermost frame of `stack`, which begins with that.
    pub(super) fn frame(&mut self, stack: &[Name], names: &Names) -> u32 {
        stack.iter().rfold(0, |caller, &name| {
            let next = self.frames.len() as u32 + 1;
            let frame = *self.frames.entry((caller, name)).or_insert(next);
            if frame == next {
                self.add(StackLine::Frame { caller, name: &names.texts[name.0 as usize] });
            }
            frame
        })
    }

    pub(super) fn flush(&mut self) {
        if !self.is_full && !self.lines.is_empty() {
            self.bytes += self.lines.len() as u64;
            let used = || self.bytes + self.control.used_bytes().unwrap_or(0);
            if self.max_bytes.is_some_and(|max| used() >= max) {
                self.add(StackLine::Full);
                self.is_full = true;
            }
            // Lines are known by their order, so none may follow one that is missing.
            self.is_full |= self.file.write_all(self.lines.as_bytes()).is_err();
        }
        self.lines.clear();
    }
}
