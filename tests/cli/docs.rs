//! The manual's sessions print what it shows, and its links lead somewhere. `src/docs.rs` gives the
//! commands that need a GPU, a server or a user's files to the argument parser.

mod markdown;

use std::path::Path;
use std::process::{Command, Stdio};

use pulldown_cmark::{Event, Tag, TagEnd};

use crate::support::Sandbox;
use markdown::Page;

#[test]
fn the_quick_start_runs() {
    replay("docs/quick-start.md");
}

#[test]
fn the_tutorial_runs() {
    replay("docs/tutorial.md");
}

#[test]
fn the_ci_gate_runs() {
    replay("docs/ci-gate.md");
}

#[test]
fn the_page_for_agents_runs_and_names_the_json_members() {
    let sandbox = replay("docs/agents.md");
    let page = Page::read("docs/agents.md");
    for command in ["summary", "phases", "info"] {
        let start = format!("| `rtl {command}` |");
        let row = page.text.lines().find_map(|line| line.strip_prefix(&start)).unwrap();
        let named: Vec<_> = row.split('`').skip(1).step_by(2).collect();
        let output = sandbox.json(&[command, "rtl-demo.db"]);
        assert_eq!(output.as_object().unwrap().keys().collect::<Vec<_>>(), named);
    }
}

/// Runs a page's `console` blocks in an empty folder. A command may fail only before `echo $?`.
fn replay(page: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    let programs = Path::new(env!("CARGO_BIN_EXE_rtl")).parent().unwrap();
    let path = format!("{}:{}", programs.display(), std::env::var("PATH").unwrap());
    let session = Page::read(page).session();
    assert!(!session.is_empty());
    let mut status = 0;
    for (index, (command, shown)) in session.iter().enumerate() {
        let mut bash = Command::new("bash");
        bash.args(["-o", "pipefail", "-c", &format!("exec 2>&1; (exit {status}); {command}")]);
        bash.env("PATH", &path).env("BROWSER", "true");
        bash.env_remove("COLUMNS").env_remove("CLICOLOR_FORCE");
        let output = bash.current_dir(sandbox.path("")).stdin(Stdio::null()).output().unwrap();
        let printed = String::from_utf8(output.stdout).unwrap();
        status = output.status.code().unwrap();
        let status_is_shown = session.get(index + 1).is_some_and(|(next, _)| next == "echo $?");
        assert!(status == 0 || status_is_shown, "{command}\nexited with {status}:\n{printed}");
        let lines: Vec<_> = printed.lines().collect();
        assert!(shows(shown, &lines), "{command}\nnow prints:\n{printed}");
    }
    sandbox
}

/// A shown line `…` stands for any number of lines, and `…` at the end of one for its rest.
fn shows(shown: &[String], printed: &[&str]) -> bool {
    let Some((first, rest)) = shown.split_first() else { return printed.is_empty() };
    match (first.strip_suffix('…'), printed.split_first()) {
        (Some(""), _) => (0..=printed.len()).any(|skipped| shows(rest, &printed[skipped..])),
        (Some(start), Some((line, later))) => line.starts_with(start) && shows(rest, later),
        (None, Some((line, later))) => line.trim_end() == first && shows(rest, later),
        (_, None) => false,
    }
}

#[test]
fn links_lead_somewhere_and_the_readme_lists_every_page() {
    let (pages, readme) = (Page::all(), Page::read("README.md"));
    let root = readme.path.parent().unwrap();
    let mut broken = Vec::new();
    for page in &pages {
        for link in links(page).into_iter().filter(|link| !link.contains("://")) {
            let (file, anchor) = link.split_once('#').unwrap_or((&link, ""));
            let target =
                if file.is_empty() { page.path.clone() } else { page.path.with_file_name(file) };
            let has_anchor = || anchors(&Page::read(&target)).iter().any(|found| found == anchor);
            if !(target.exists() && (anchor.is_empty() || has_anchor())) {
                broken.push(format!("{}: {link}", page.path.display()));
            }
        }
    }
    assert!(broken.is_empty(), "{broken:#?}");
    let listed: Vec<_> = links(&readme).iter().map(|link| root.join(link)).collect();
    for page in pages.iter().filter(|page| page.path.starts_with(root.join("docs"))) {
        assert!(listed.contains(&page.path), "the README lacks {}", page.path.display());
    }
}

fn links(page: &Page) -> Vec<String> {
    let target = |event| match event {
        Event::Start(Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. }) => {
            Some(dest_url.to_string())
        }
        _ => None,
    };
    page.events().filter_map(target).collect()
}

/// The names that GitHub gives to a page's headings.
fn anchors(page: &Page) -> Vec<String> {
    let (mut anchors, mut heading) = (Vec::new(), String::new());
    for event in page.events() {
        match event {
            Event::Start(Tag::Heading { .. }) => heading.clear(),
            Event::Text(text) | Event::Code(text) => heading.push_str(&text),
            Event::End(TagEnd::Heading(_)) => {
                heading.retain(|c| c.is_alphanumeric() || " -_".contains(c));
                anchors.push(heading.to_lowercase().replace(' ', "-"));
            }
            _ => {}
        }
    }
    anchors
}
