//! Each guard refuses what it is there for, and lets the user's own requests through.

use super::*;

const PAGES: [&str; 4] = ["", "timeline", "kernel", "sql"];
const OTHER_ROUTES: [&str; 6] = [
    "static/workbench/sql.js",
    "api/v1/lanes",
    "api/v1/sql",
    "api/v1/sql/csv",
    "api/v1/sql/schema",
    "nothing",
];
const QUERY: &str = r#"{"sql": "SELECT name FROM ops"}"#;

impl Served {
    /// Sends a request under the token, with `headers` besides the usual ones.
    pub(super) fn send(&self, method: &str, route: &str, headers: &str, body: &str) -> TcpStream {
        let (address, home) = (&self.address, &self.home);
        let mut stream = TcpStream::connect(address).unwrap();
        let length = match headers.contains("chunked") {
            true => String::new(),
            false => format!("Content-Length: {}\r\n", body.len()),
        };
        let head = format!("Host: {address}\r\nConnection: close\r\n{length}{headers}");
        // The server may refuse and hang up before it has been sent everything.
        let _ = stream
            .write_all(format!("{method} {home}{route} HTTP/1.1\r\n{head}\r\n{body}").as_bytes());
        stream
    }

    /// The status, and the whole response.
    pub(super) fn ask(
        &self,
        method: &str,
        route: &str,
        headers: &str,
        body: &str,
    ) -> (u16, String) {
        let mut response = Vec::new();
        let _ = self.send(method, route, headers, body).read_to_end(&mut response);
        let response = String::from_utf8(response).unwrap();
        (response[9..12].parse().unwrap(), response)
    }
}

#[test]
fn every_route_needs_the_token_and_a_known_host() {
    let sandbox = sandbox();
    let mut served = Served::start(&sandbox, &["--port", "0"]);
    let home = served.home.clone();
    for route in PAGES.iter().chain(&OTHER_ROUTES) {
        assert_eq!(served.get(&format!("{home}{route}"), "site.test").0, 403, "{route}");
        for wrong in ["/".to_owned(), format!("/{}/", "0".repeat(32)), format!("/x/..{home}")] {
            served.home = wrong;
            for method in ["GET", "POST", "OPTIONS"] {
                assert_eq!(served.ask(method, route, "", QUERY).0, 403, "{method} {route}");
            }
        }
    }
}

#[test]
fn another_sites_page_is_refused_even_with_the_token() {
    let sandbox = sandbox();
    let served = Served::start(&sandbox, &["--port", "0"]);
    let own = format!("http://{}", served.address);
    let from = |origin: &str, method, route| {
        served.ask(method, route, &format!("Origin: {origin}\r\n"), QUERY)
    };
    let (status, response) = from(&own, "POST", "api/v1/sql");
    assert!(status == 200 && response.contains("gemm_kernel"), "{response}");
    for origin in
        ["http://site.test", "null", "http://127.0.0.1:1", &format!("{own}.site.test"), ""]
    {
        for (method, route) in [("POST", "api/v1/sql"), ("OPTIONS", "api/v1/sql"), ("GET", "")] {
            let (status, response) = from(origin, method, route);
            assert_eq!(status, 403, "{method} from {origin}");
            assert!(!response.contains("access-control"));
        }
    }
}

#[test]
fn every_response_has_a_strict_policy() {
    let sandbox = sandbox();
    let served = Served::start(&sandbox, &["--port", "0"]);
    let routes =
        PAGES.iter().chain(&OTHER_ROUTES).map(|route| (*route, served.ask("GET", route, "", "").1));
    for (route, response) in routes.chain([("refusal", served.get("/", "site.test").1)]) {
        let mut lines = response.lines();
        let policy = lines.find_map(|line| line.strip_prefix("content-security-policy: ")).unwrap();
        assert!(policy.starts_with("default-src 'none';"), "{route}: {policy}");
        assert!(policy.ends_with("frame-ancestors 'none'"), "{route}: {policy}");
        assert!(!["unsafe", "*", "http"].iter().any(|it| policy.contains(it)), "{route}: {policy}");
        assert_eq!(policy.contains("script-src"), PAGES.contains(&route), "{route}: {policy}");
    }
}

#[test]
fn large_requests_are_refused() {
    let sandbox = sandbox();
    let served = Served::start(&sandbox, &["--port", "0"]);
    let padded = |bytes| QUERY.to_owned() + &" ".repeat(bytes);
    assert_eq!(served.ask("POST", "api/v1/sql", "", &padded(250_000)).0, 200);
    let large = padded(270_000);
    assert_eq!(served.ask("POST", "api/v1/sql", "", &large).0, 413);
    let unannounced = format!("{:x}\r\n{large}\r\n0\r\n\r\n", large.len());
    assert_eq!(
        served.ask("POST", "api/v1/sql", "Transfer-Encoding: chunked\r\n", &unannounced).0,
        413
    );
    let long = "x".repeat(70_000);
    assert_eq!(served.ask("GET", &format!("sql?q={long}"), "", "").0, 414);
    assert_eq!(served.ask("GET", "sql", &format!("Cookie: {long}\r\n"), "").0, 431);
}

#[test]
fn listens_only_on_the_host_that_it_was_given() {
    let sandbox = sandbox();
    for (flags, own) in [(&[][..], "0100007F"), (&["--host", "127.0.0.2"], "0200007F")] {
        let served = Served::start(&sandbox, &[&["--port", "0"], flags].concat());
        assert_eq!(served.ask("GET", "sql", "", "").0, 200);
        let port: u16 = served.address.rsplit(':').next().unwrap().parse().unwrap();
        let listening = format!(" {own}:{port:04X} 00000000:0000 0A ");
        assert!(std::fs::read_to_string("/proc/net/tcp").unwrap().contains(&listening));
    }
}

#[test]
fn over_ssh_it_says_how_to_forward_the_port() {
    let sandbox = sandbox();
    let mut command = sandbox.command();
    command.args(["serve", "run.db", "--port", "0"]).stdout(Stdio::piped()).stderr(Stdio::piped());
    command.env("SSH_CONNECTION", "127.0.0.9 50000 127.0.0.8 2222").env("USER", "me");
    let process = command.spawn().unwrap();
    let mut served = Served { process, address: String::new(), home: String::new() };
    let url =
        BufReader::new(served.process.stdout.take().unwrap()).lines().next().unwrap().unwrap();
    let port = url.split([':', '/']).nth(4).unwrap();
    let said = BufReader::new(served.process.stderr.take().unwrap()).lines().map(Result::unwrap);
    let said: Vec<_> =
        said.skip_while(|line| !line.starts_with("Serving")).skip(2).take(2).collect();
    let forward = format!("  ssh -N -L {port}:127.0.0.1:{port} -p 2222 me@127.0.0.8");
    assert_eq!(said, [forward, format!("  {url}")]);
}
