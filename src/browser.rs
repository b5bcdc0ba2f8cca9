//! Opens the user's browser.

use std::env;
use std::ffi::OsStr;
use std::path::{self, Path};
use std::process::{Command, Stdio};

use crate::messages;

pub(crate) fn open_file(file: &Path) {
    // Absolute, since a running browser has a folder of its own, and a name may start with a dash.
    open(path::absolute(file).as_deref().unwrap_or(file).as_os_str());
}

/// Never waits for the browser and never fails: the address is on stdout anyway.
pub(crate) fn open(address: &OsStr) {
    let start = |mut command: Command| {
        command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null()).spawn().is_ok()
    };
    if !candidates(address).into_iter().any(start) {
        messages::warning(format_args!(
            "found no browser; set BROWSER, or open {} yourself",
            address.display()
        ));
    }
}

/// `BROWSER` lists commands between colons. Without it, the desktop chooses.
fn candidates(address: &OsStr) -> Vec<Command> {
    let setting = |name| env::var(name).ok().filter(|value| !value.is_empty());
    let has_desktop =
        ["DISPLAY", "WAYLAND_DISPLAY"].into_iter().any(|name| setting(name).is_some());
    let browsers = match setting("BROWSER") {
        Some(browsers) => browsers,
        None if cfg!(target_os = "macos") => "open".to_owned(),
        None if has_desktop => "wslview:xdg-open".to_owned(),
        None if setting("WSL_DISTRO_NAME").is_some() => "wslview".to_owned(),
        None => String::new(),
    };
    browsers.split(':').filter_map(|browser| command(browser, address)).collect()
}

/// The address takes the place of `%s`, or else comes last. No shell sees it.
fn command(browser: &str, address: &OsStr) -> Option<Command> {
    let words = if Path::new(browser).is_file() {
        vec![browser]
    } else {
        browser.split_whitespace().collect()
    };
    let (program, arguments) = words.split_first()?;
    let mut command = Command::new(program);
    for argument in arguments {
        let parts: Vec<_> =
            argument.trim_matches(['"', '\'']).split("%s").map(OsStr::new).collect();
        command.arg(parts.join(address));
    }
    if !arguments.iter().any(|argument| argument.contains("%s")) {
        command.arg(address);
    }
    Some(command)
}
