//! Checks the manual against the argument parser, which runs nothing.

mod commands_page;
#[path = "../tests/cli/docs/markdown.rs"]
mod markdown;

use clap::Parser;
use clap::error::ErrorKind;
use pulldown_cmark::Event;

use crate::Cli;
use markdown::Page;

/// What `rtl info` and Perfetto show, which only looks like a command.
const NAMES: [&str; 3] = ["rtl export", "rtl format 1", "rtl spool"];

#[test]
fn every_command_in_a_block_parses() {
    let (mut checked, mut refused) = (0, Vec::new());
    for page in Page::all() {
        let script = page.blocks("sh").concat().replace("\\\n", "");
        let typed = page.session().into_iter().map(|(command, _)| command);
        for line in script.lines().map(str::to_owned).chain(typed) {
            checked += usize::from(rtl_words(&line).is_some());
            refused.extend(refusal(&line).map(|error| format!("{line}\n{error}")));
        }
    }
    assert!(checked > 50, "only {checked} commands were found");
    assert!(refused.is_empty(), "{}", refused.join("\n"));
}

/// Prose leaves arguments out, and has words such as `N` in place of values.
#[test]
fn every_command_and_flag_in_prose_exists() {
    let unknown = |error: &clap::Error| {
        matches!(error.kind(), ErrorKind::UnknownArgument | ErrorKind::InvalidSubcommand)
    };
    let mut refused = Vec::new();
    for event in Page::all().iter().flat_map(Page::events) {
        if let Event::Code(code) = event
            && code.starts_with("rtl ")
            && !NAMES.contains(&&*code)
        {
            refused.extend(refusal(&code).filter(unknown).map(|error| format!("{code}\n{error}")));
        }
    }
    assert!(refused.is_empty(), "{}", refused.join("\n"));
}

#[test]
fn a_wrong_command_would_be_noticed() {
    assert!(refusal("mpirun rtl trace -o 'my run.db' ./app --its-own-flag &").is_none());
    assert!(refusal("rtl summary trace.db --format json | head -n 3  # a comment").is_none());
    for line in ["rtl sumary t.db", "rtl diff a.db > out", "x=$(rtl trace --libary)"] {
        assert!(refusal(line).is_some(), "{line}");
    }
}

fn refusal(line: &str) -> Option<clap::Error> {
    Cli::try_parse_from(rtl_words(line)?).err().filter(clap::Error::use_stderr)
}

/// The words of a shell line, from `rtl` up to the next operator.
fn rtl_words(line: &str) -> Option<Vec<String>> {
    let line = line.split_once("$(rtl ").map_or(line.to_owned(), |(_, rest)| {
        format!("rtl {}", rest.split_once(')').map_or(rest, |(inner, _)| inner))
    });
    let words = shlex::split(&line).unwrap_or_else(|| panic!("an open quote in: {line}"));
    let start = words.iter().position(|word| word == "rtl")?;
    // To cargo, `rtl` is a package.
    if words[0] == "cargo" {
        return None;
    }
    let is_operator = |word: &&String| word.starts_with(['|', '&', '>']) || word.starts_with("2>");
    Some(words[start..].iter().take_while(|word| !is_operator(word)).cloned().collect())
}
