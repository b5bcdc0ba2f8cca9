//! The second part of `docs/commands.md` is written from the help. `UPDATE_GOLDEN=1` rewrites it.

use std::fmt::Write;
use std::fs;

use clap::{Arg, Command, CommandFactory};

use super::Page;
use crate::Cli;

const GENERATED: &str =
    "<!-- The rest is written from the help, by src/docs/commands_page.rs. -->\n";

/// Headings of flags that many commands share. The first part explains each under the same heading.
const SHARED: [&str; 2] = ["Reading the trace", "Selecting a part of the trace"];

#[test]
fn the_manual_lists_every_command_and_flag() {
    let page = Page::read("docs/commands.md");
    let (introduction, _) = page.text.split_once(GENERATED).unwrap();
    let mut text = format!("{introduction}{GENERATED}");
    let mut cli = Cli::command().disable_help_subcommand(true);
    cli.build();
    text += "\n## All commands\n\n| Command | What it does |\n|---|---|\n";
    for command in visible(&cli) {
        let (name, about) = (command.get_name(), command.get_about().unwrap().to_string());
        writeln!(text, "| [`rtl {name}`](#rtl-{name}) | {} |", cell(&about)).unwrap();
    }
    for command in visible(&cli) {
        describe(command, &mut text);
    }
    let arguments = visible(&cli).flat_map(Command::get_arguments);
    for flag in arguments.filter(|&arg| is_shared(arg)).filter_map(Arg::get_long) {
        assert!(introduction.contains(&format!("`--{flag}")), "--{flag} is not explained");
    }
    if std::env::var_os("UPDATE_GOLDEN").is_some() {
        fs::write(&page.path, text).unwrap();
    } else {
        assert!(page.text == text, "docs/commands.md is stale: set UPDATE_GOLDEN=1");
    }
}

fn visible(command: &Command) -> impl Iterator<Item = &Command> {
    command.get_subcommands().filter(|command| !command.is_hide_set())
}

fn is_shared(arg: &Arg) -> bool {
    arg.get_help_heading().is_some_and(|heading| SHARED.contains(&heading))
}

fn describe(command: &Command, text: &mut String) {
    let usage = command.clone().render_usage().to_string();
    let forms: Vec<_> = usage.trim_start_matches("Usage:").lines().map(str::trim).collect();
    writeln!(text, "\n### {}\n", command.get_bin_name().unwrap()).unwrap();
    writeln!(text, "{}.\n", cell(&command.get_about().unwrap().to_string())).unwrap();
    writeln!(text, "```text\n{}\n```", forms.join("\n")).unwrap();
    let own = |arg: &&Arg| !(arg.is_hide_set() || is_shared(arg) || arg.get_id() == "help");
    let rows: String = command.get_arguments().filter(own).map(row).collect();
    if !rows.is_empty() {
        write!(text, "\n| Argument | Meaning |\n|---|---|\n{rows}").unwrap();
    }
    let has = |heading| command.get_arguments().any(|arg| arg.get_help_heading() == Some(heading));
    let link =
        |heading: &str| format!("[{heading}](#{})", heading.replace(' ', "-")).to_lowercase();
    let links: Vec<_> = SHARED.into_iter().filter(|&heading| has(heading)).map(link).collect();
    if !links.is_empty() {
        writeln!(text, "\nAlso the flags for {}.", links.join(" and ")).unwrap();
    }
    visible(command).for_each(|command| describe(command, text));
}

fn row(arg: &Arg) -> String {
    let short = arg.get_short().map(|short| format!("-{short}, ")).unwrap_or_default();
    let mut meaning = arg.get_help().map(ToString::to_string).unwrap_or_default();
    if arg.get_action().takes_values() {
        if let [default] = arg.get_default_values() {
            write!(meaning, " [default: {}]", default.display()).unwrap();
        }
        let values = arg.get_possible_values();
        let names: Vec<_> =
            values.iter().filter(|it| !it.is_hide_set()).map(|it| it.get_name()).collect();
        if !names.is_empty() && !arg.is_hide_possible_values_set() {
            write!(meaning, " [one of: {}]", names.join(", ")).unwrap();
        }
    }
    format!("| `{short}{}` | {} |\n", arg.to_string().replace('|', "\\|"), cell(meaning.trim()))
}

fn cell(text: &str) -> String {
    text.replace('|', "\\|").replace('\n', " ")
}
