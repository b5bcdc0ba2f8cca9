//! Each `tests/golden/NAME.sql` builds `trace.db`, and `NAME.txt` is a terminal session on it.
//! `UPDATE_GOLDEN=1` rewrites the sessions, for review.

use std::fs;
use std::path::Path;

use crate::support::Sandbox;

#[test]
fn sessions_print_what_they_should() {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/golden");
    let paths = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    let sessions: Vec<_> =
        paths.filter(|path| path.extension().is_some_and(|ending| ending == "txt")).collect();
    assert!(!sessions.is_empty());
    for path in sessions {
        let sandbox = Sandbox::new();
        let script = fs::read_to_string(path.with_extension("sql")).unwrap();
        rusqlite::Connection::open(sandbox.path("trace.db"))
            .unwrap()
            .execute_batch(&script)
            .unwrap();
        let expected = fs::read_to_string(&path).unwrap();
        let commands = expected.lines().filter_map(|line| line.strip_prefix("$ rtl "));
        let session =
            commands.map(|command| replay(&sandbox, command)).collect::<Vec<_>>().join("\n");
        if std::env::var_os("UPDATE_GOLDEN").is_some() {
            fs::write(&path, session).unwrap();
        } else {
            assert!(
                session == expected,
                "{} differs; the session now reads:\n{session}",
                path.display()
            );
        }
    }
}

fn replay(sandbox: &Sandbox, command: &str) -> String {
    // Every second piece lies within double quotes.
    let pieces = command.split('"').zip([false, true].into_iter().cycle());
    let args =
        pieces.flat_map(
            |(piece, quoted)| if quoted { vec![piece] } else { piece.split_whitespace().collect() },
        );
    let outcome = sandbox.rtl(&args.collect::<Vec<_>>());
    let stderr: String = outcome.stderr.lines().map(|line| format!("stderr: {line}\n")).collect();
    let status =
        outcome.status.filter(|&status| status != 0).map(|status| format!("status: {status}\n"));
    format!("$ rtl {command}\n{}{stderr}{}", outcome.stdout, status.unwrap_or_default())
}
