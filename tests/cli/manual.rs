//! `rtl completions` and `rtl man`.

use std::fs;
use std::process::Command;

use crate::support::Sandbox;

#[test]
fn bash_completes_commands_flags_and_values() {
    let sandbox = Sandbox::new();
    let script = sandbox.path("rtl.bash");
    fs::write(&script, sandbox.rtl(&["completions", "bash"]).success()).unwrap();
    let complete = |words: &[&str]| {
        let program = r#"source "$0"; COMP_WORDS=(rtl "$@"); COMP_CWORD=$#
            _rtl rtl "${COMP_WORDS[-1]}" "${COMP_WORDS[-2]}"; echo -n "${COMPREPLY[@]}""#;
        let mut bash = Command::new("bash");
        String::from_utf8(
            bash.args(["-c", program]).arg(&script).args(words).output().unwrap().stdout,
        )
        .unwrap()
    };
    assert_eq!(complete(&["summ"]), "summary");
    assert_eq!(complete(&["de"]), "demo");
    assert_eq!(complete(&["summary", "--for"]), "--format");
    assert_eq!(complete(&["summary", "--format", "j"]), "json");
}

#[test]
fn every_command_has_a_man_page() {
    let sandbox = Sandbox::new();
    sandbox.rtl(&["man", "-o", "share/man1"]).success();
    let page = |name: &str| fs::read_to_string(sandbox.path(&format!("share/man1/{name}.1")));
    let help = sandbox.rtl(&["--help"]).success();
    let listed = help.split("Commands:\n").nth(1).unwrap().lines().take_while(|it| !it.is_empty());
    let commands: Vec<_> = listed.filter_map(|line| line[2..].split(' ').next()).collect();
    assert!(commands.contains(&"summary"));
    for command in commands.iter().filter(|&&command| !["", "help"].contains(&command)) {
        assert!(page(&format!("rtl-{command}")).unwrap().contains(".SH SYNOPSIS"), "{command}");
    }
    assert!(sandbox.rtl(&["man"]).success().contains(r"rtl\-summary(1)"));
}
