//! Tells the user who can reach the server, and how to reach it over SSH.

use std::env;
use std::io::{self, Write};

use rtl_web::Server;

use crate::messages;
use crate::render::printable;

pub(super) fn print(server: &Server, view: &str) {
    let mut lines = Vec::new();
    if let Some(warning) = server.warning() {
        messages::warning(warning);
        lines.push("Ctrl-C stops.".to_owned());
    } else {
        lines.push("Serving on this machine only. Ctrl-C stops.".to_owned());
        if let Some(destination) = ssh_destination() {
            lines.push("From your own machine, run this, and open the address there:".to_owned());
            lines.push(format!("  ssh -N -L {} {destination}", server.ssh_forward()));
            lines.push(format!("  {}{view}", server.forwarded_url()));
        }
    }
    for line in lines {
        let _ = writeln!(io::stderr(), "{}", printable(&line));
    }
}

/// How the user logged in, as far as this end can tell.
fn ssh_destination() -> Option<String> {
    let connection = env::var("SSH_CONNECTION").ok()?;
    let [_, _, address, port] = connection.split_whitespace().collect::<Vec<_>>()[..] else {
        return None;
    };
    let user = env::var("USER").or_else(|_| env::var("LOGNAME"));
    let user = user.map(|user| format!("{user}@")).unwrap_or_default();
    let port = if port == "22" { String::new() } else { format!("-p {port} ") };
    Some(format!("{port}{user}{address}"))
}
