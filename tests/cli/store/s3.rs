//! Stores in a bucket. Every client here is told of a server on loopback, and of no other.

use std::io::{BufRead, BufReader, ErrorKind, Read, Write};
use std::net::TcpListener;

use super::{Seaweed, Site, interrupted, outcome, same_tables, writers};

/// One test, since a server takes seconds to start.
#[test]
fn a_bucket_does_all_that_a_folder_does() {
    if !Seaweed::is_installed() {
        return;
    }
    let server = Seaweed::start();
    let site = |prefix| Site::bucket(&server, prefix);
    super::everyday_use(&site("team/night ly é%41#+"));
    writers::again(&site("again"));
    writers::race(&site("race"));
    interrupted::kill(&site("kill"));
    same_tables::generated(&site("tables"));
    a_large_file_travels_in_parts(&site("large"));

    let site = site("again");
    let mut wrong_key = site.command(&["store", "list", "STORE"]);
    let said =
        outcome(wrong_key.env("AWS_SECRET_ACCESS_KEY", "wrong").output().unwrap()).failure(1);
    assert!(said.contains("SignatureDoesNotMatch") && said.lines().count() == 1, "{said}");
    assert!(site.rtl(&["store", "list", "STORE-2"]).failure(1).contains("no store here"));
    site.write("new.db", 1_000);
    let said = site.rtl(&["store", "add", "s3://traces/team", "new.db"]).failure(1);
    assert!(said.contains("neither a store nor empty"), "{said}");
}

fn a_large_file_travels_in_parts(site: &Site) {
    site.write("a.db", 700_000);
    let db = rusqlite::Connection::open(site.sandbox.path("a.db")).unwrap();
    db.execute_batch("CREATE TABLE noise (id INTEGER PRIMARY KEY, data BLOB)").unwrap();
    let mut random = fastrand::Rng::with_seed(1);
    for _ in 0..9 {
        let data = Vec::from_iter((0..1 << 17).flat_map(|_| random.u64(..).to_le_bytes()));
        db.execute("INSERT INTO noise (data) VALUES (?)", [data]).unwrap();
    }
    let ends = "SELECT hex(substr(data, -8)) FROM noise";
    let read = |trace| site.json(&["sql", trace, ends, "--engine", "sqlite"]);
    assert_eq!(read(&site.add(&["a.db"])), read("a.db"));
}

#[test]
fn without_credentials_nobody_is_asked() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = format!("http://{}", listener.local_addr().unwrap());
    let site = Site::folder();
    let mut command = site.command(&["store", "list", "s3://traces/nightly"]);
    command.env("AWS_ENDPOINT_URL", &address).env("AWS_METADATA_ENDPOINT", &address);
    let said = outcome(command.env("AWS_ACCESS_KEY_ID", "").output().unwrap()).failure(1);
    assert!(
        said.contains("no credentials") && said.contains("RTL_S3_CREDENTIALS=instance"),
        "{said}"
    );
    listener.set_nonblocking(true).unwrap();
    assert_eq!(listener.accept().unwrap_err().kind(), ErrorKind::WouldBlock);
}

#[test]
fn a_server_that_ignores_conditions_is_refused() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = format!("http://{}", listener.local_addr().unwrap());
    // It has no files, and says yes to every write.
    std::thread::spawn(move || {
        for stream in listener.incoming().map(Result::unwrap) {
            let mut request = BufReader::new(&stream);
            let head = request.by_ref().lines().map(Result::unwrap);
            let head: Vec<_> = head.take_while(|line| !line.is_empty()).collect();
            let length = head.iter().find_map(|line| line.strip_prefix("content-length: "));
            request.read_exact(&mut vec![0; length.map_or(0, |it| it.parse().unwrap())]).unwrap();
            let (status, body) = match &head[0] {
                line if line.starts_with("PUT") => (200, ""),
                line if line.contains("list-type") => (200, "<ListBucketResult/>"),
                _ => (404, ""),
            };
            let headers =
                format!("ETag: \"1\"\r\nConnection: close\r\nContent-Length: {}", body.len());
            write!(&stream, "HTTP/1.1 {status} -\r\n{headers}\r\n\r\n{body}").unwrap();
        }
    });
    let site = Site::folder();
    site.write("a.db", 700_000);
    let mut command = site.command(&["store", "add", "s3://traces", "a.db"]);
    command.envs([
        ("AWS_ENDPOINT_URL", &*address),
        ("AWS_ACCESS_KEY_ID", "a"),
        ("AWS_SECRET_ACCESS_KEY", "b"),
    ]);
    let said = outcome(command.output().unwrap()).failure(1);
    assert!(said.contains("ignores conditional writes"), "{said}");
}
