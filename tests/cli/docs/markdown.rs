//! The repository's Markdown pages. The binary's own tests, in `src/docs.rs`, use this file too.

use std::fs;
use std::path::{Path, PathBuf};

use pulldown_cmark::{CodeBlockKind, Event, Options, Parser, Tag};

pub(crate) struct Page {
    pub(crate) path: PathBuf,
    pub(crate) text: String,
}

impl Page {
    /// `path` is within the repository, or absolute.
    pub(crate) fn read(path: impl AsRef<Path>) -> Self {
        let path = Path::new(env!("CARGO_MANIFEST_DIR")).join(path);
        Self { text: fs::read_to_string(&path).unwrap(), path }
    }

    pub(crate) fn all() -> Vec<Self> {
        let root = Path::new(env!("CARGO_MANIFEST_DIR"));
        let folders = ["", "docs", "docs/reference", "fuzz", "web"].map(|folder| root.join(folder));
        let entries = folders.iter().flat_map(|folder| folder.read_dir().unwrap());
        let paths = entries.map(|entry| entry.unwrap().path());
        paths.filter(|path| path.extension() == Some("md".as_ref())).map(Self::read).collect()
    }

    pub(crate) fn events(&self) -> Parser<'_> {
        Parser::new_ext(&self.text, Options::ENABLE_TABLES)
    }

    /// The text of each fenced block in that language.
    pub(crate) fn blocks(&self, language: &str) -> Vec<String> {
        let mut blocks = Vec::new();
        let mut events = self.events();
        while let Some(event) = events.next() {
            if event == Event::Start(Tag::CodeBlock(CodeBlockKind::Fenced(language.into()))) {
                let lines = events.by_ref().map_while(|event| match event {
                    Event::Text(text) => Some(text.into_string()),
                    _ => None,
                });
                blocks.push(lines.collect());
            }
        }
        blocks
    }

    /// Each command after a `$ ` in a `console` block, with the lines that are shown below it.
    pub(crate) fn session(&self) -> Vec<(String, Vec<String>)> {
        let mut session: Vec<(String, Vec<String>)> = Vec::new();
        for line in self.blocks("console").concat().lines() {
            if let Some(command) = line.strip_prefix("$ ") {
                session.push((command.to_owned(), Vec::new()));
                continue;
            }
            let (command, shown) = session.last_mut().expect("output follows a command");
            // An open quote or a backslash at the end continues the command.
            if shlex::split(command).is_none() {
                command.extend(["\n", line]);
            } else {
                shown.push(line.to_owned());
            }
        }
        session
    }
}
