mod console;
mod guards;
mod linked;
mod sharing;
mod timeline;

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::process::{Child, Stdio};

use crate::report::write_trace;
use crate::support::Sandbox;

struct Served {
    process: Child,
    /// Host and port.
    address: String,
    /// With the token.
    home: String,
}

impl Served {
    fn start(sandbox: &Sandbox, flags: &[&str]) -> Self {
        let mut command = sandbox.command();
        command.args(["serve", "run.db"]).args(flags).stdout(Stdio::piped()).stderr(Stdio::null());
        let mut process = command.spawn().unwrap();
        let url = BufReader::new(process.stdout.take().unwrap()).lines().next().unwrap().unwrap();
        let url = url.strip_prefix("http://").unwrap();
        let (address, home) = url.split_at(url.find('/').unwrap());
        Self { process, address: address.to_owned(), home: home.to_owned() }
    }

    /// The status, and the whole response.
    fn get(&self, path: &str, host: &str) -> (u16, String) {
        let mut stream = TcpStream::connect(&self.address).unwrap();
        write!(stream, "GET {path} HTTP/1.1\r\nHost: {host}\r\nConnection: close\r\n\r\n").unwrap();
        let mut response = String::new();
        stream.read_to_string(&mut response).unwrap();
        (response[9..12].parse().unwrap(), response)
    }
}

impl Drop for Served {
    fn drop(&mut self) {
        self.process.kill().unwrap();
        self.process.wait().unwrap();
    }
}

fn sandbox() -> Sandbox {
    let sandbox = Sandbox::new();
    write_trace(&sandbox, "run.db");
    sandbox
}

#[test]
fn serves_the_report_itself() {
    let sandbox = sandbox();
    let served = Served::start(&sandbox, &["--port", "0"]);
    assert!(served.address.starts_with("127.0.0.1:"));
    let (status, response) = served.get(&served.home, &served.address);
    assert_eq!(status, 200);
    let (head, body) = response.split_once("\r\n\r\n").unwrap();
    let file = sandbox.rtl(&["report", "run.db", "-o", "-"]).success();
    let sections = |page: &str| -> Vec<String> {
        let starts = page.split("<section ").skip(1);
        starts.map(|section| section[..section.find('>').unwrap()].to_owned()).collect()
    };
    assert!(sections(body).len() > 3 && sections(body) == sections(&file));
    assert!(body.contains("href=\"timeline") && !file.contains("href=\"timeline"));
    assert!(
        head.contains("referrer-policy: no-referrer") && head.contains("cache-control: no-store")
    );
    assert_eq!(served.get(served.home.trim_end_matches('/'), &served.address).0, 307);
    assert_eq!(served.get(&format!("{}nothing", served.home), &served.address).0, 404);
}

#[test]
fn every_path_needs_this_runs_token() {
    let sandbox = sandbox();
    let [served, other] = [(); 2].map(|()| Served::start(&sandbox, &["--port", "0"]));
    let token = served.home.trim_matches('/');
    assert_eq!(token.len(), 32);
    for path in
        ["/", "/nothing", &other.home, &format!("/{}/", &token[..31]), &format!("/{token}0/")]
    {
        let (status, response) = served.get(path, &served.address);
        assert_eq!(status, 403, "{path}");
        assert!(!response.contains(token) && !response.contains("gemm"));
    }
}

#[test]
fn only_loopback_names_are_answered() {
    let sandbox = sandbox();
    let served = Served::start(&sandbox, &["--port", "0"]);
    for host in ["localhost", "LOCALHOST:9000", "[::1]:9000", "127.0.0.1"] {
        assert_eq!(served.get(&served.home, host).0, 200, "{host}");
    }
    for host in
        ["", "site.test", "localhost.site.test:80", "127.0.0.1.site.test", "localhost:80@site.test"]
    {
        assert_eq!(served.get(&served.home, host).0, 403, "{host}");
    }
}

#[test]
fn a_busy_default_port_is_passed_over_and_a_named_one_is_an_error() {
    let sandbox = sandbox();
    let [first, second] = [(); 2].map(|()| Served::start(&sandbox, &[]));
    assert_ne!(first.address, second.address);
    assert_eq!(second.get(&second.home, &second.address).0, 200);

    let taken = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = taken.local_addr().unwrap().port().to_string();
    let error = sandbox.rtl(&["serve", "run.db", "--port", &port]).failure(1);
    assert!(error.contains(&format!("cannot listen on port {port}")), "{error}");
}
