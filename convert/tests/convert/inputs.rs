//! Files as people really have them: in folders, packed, still being written, cut or wrong.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use rtl_model::{Progress, Severity, Silent, Trace};
use rusqlite::Connection;

use crate::rpd_files::{LITE, error_of, findings, folder_with, gzip, kernels, read, write};

fn contents(folder: &Path) -> BTreeMap<PathBuf, Vec<u8>> {
    let paths = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    paths.map(|path| (path.clone(), fs::read(path).unwrap())).collect()
}

/// Reads from a read-only folder, checks that nothing in it changes, and that SQLite agrees.
fn ops_read_untouched(path: &Path) -> usize {
    let folder = path.parent().unwrap();
    let before = contents(folder);
    fs::set_permissions(folder, fs::Permissions::from_mode(0o555)).unwrap();
    let trace = read(path);
    assert_eq!(ops_in_sqlite(&trace), trace.ops.id.len());
    fs::set_permissions(folder, fs::Permissions::from_mode(0o755)).unwrap();
    assert!(contents(folder) == before, "the folder has changed");
    trace.ops.id.len()
}

fn ops_in_sqlite(trace: &Trace) -> usize {
    let uri = trace.sources[0].own_tables.as_ref().unwrap().sqlite_uri().unwrap();
    let count = "SELECT count(*) FROM rocpd_op";
    Connection::open(uri).unwrap().query_row(count, [], |row| row.get::<_, u32>(0)).unwrap()
        as usize
}

const WRITER_FILE: &str = "RTL_TEST_WRITER_FILE";

/// Locks are between processes, so [`Writer`] runs this in a process of its own.
#[test]
#[ignore = "a helper of other tests"]
fn run_sql_from_stdin() {
    let Some(path) = std::env::var_os(WRITER_FILE) else { return };
    let connection = Connection::open(path).unwrap();
    for line in std::io::stdin().lines() {
        connection.execute_batch(&line.unwrap()).unwrap();
        println!("done");
    }
}

/// Another process with the database open. Dropping it kills it.
struct Writer(Child);

impl Writer {
    fn after(path: &Path, sql: &str) -> Self {
        let mut command = Command::new(std::env::current_exe().unwrap());
        command.args(["--ignored", "--nocapture", "run_sql_from_stdin"]).env(WRITER_FILE, path);
        let mut writer =
            Self(command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap());
        writer.start(sql);
        let mut lines = BufReader::new(writer.0.stdout.as_mut().unwrap()).lines();
        assert!(lines.any(|line| line.unwrap().ends_with("done")));
        writer
    }

    fn start(&mut self, sql: &str) {
        writeln!(self.0.stdin.as_ref().unwrap(), "{}", sql.replace('\n', " ")).unwrap();
    }
}

impl Drop for Writer {
    fn drop(&mut self) {
        self.0.kill().unwrap();
        self.0.wait().unwrap();
    }
}

#[test]
fn a_wal_is_read_whether_its_writer_lives_or_not() {
    let (_folder, path) =
        folder_with("trace.db", LITE, &(kernels(5) + "PRAGMA journal_mode = WAL"));
    assert_eq!(ops_read_untouched(&path), 5, "WAL mode without sidecars");
    let writer = Writer::after(&path, &format!("{} BEGIN; {}", kernels(20), kernels(300)));
    assert_eq!(ops_read_untouched(&path), 25, "only what is committed");
    drop(writer);
    assert_eq!(ops_read_untouched(&path), 25);
    fs::remove_file(path.with_extension("db-shm")).unwrap();
    assert_eq!(ops_read_untouched(&path), 25);

    let elsewhere = tempfile::tempdir().unwrap();
    symlink(&path, elsewhere.path().join("link")).unwrap();
    assert_eq!(read(&elsewhere.path().join("link")).ops.id.len(), 25);
}

#[test]
fn a_busy_writer_is_seen_between_transactions() {
    for mode in ["WAL", "DELETE"] {
        let (_folder, path) = folder_with("trace.db", LITE, &kernels(2));
        let setup = format!(
            "PRAGMA journal_mode = {mode}; PRAGMA wal_autocheckpoint = 4; PRAGMA synchronous = OFF"
        );
        let mut writer = Writer::after(&path, &setup);
        let step = "BEGIN; INSERT INTO rocpd_string (string) VALUES (hex(randomblob(99)));
            INSERT INTO rocpd_op SELECT NULL, 0, 0, '', 1, 2, max(id), 2, 0 FROM rocpd_string;
            INSERT INTO rocpd_op SELECT NULL, 0, 0, '', 1, 2, 4, 2, 0; COMMIT;";
        for _ in 0..10 {
            writer.start(&step.repeat(100));
            let trace = read(&path);
            assert_eq!((trace.ops.id.len() % 2, findings(&trace)), (0, vec![]), "{mode}");
        }
    }
}

#[test]
fn a_locked_file_says_so_and_its_journal_is_rolled_back_once_the_writer_is_dead() {
    let (_folder, path) = folder_with("trace.db", LITE, &kernels(2000));
    let spill = format!("PRAGMA cache_size = 1; BEGIN; DELETE FROM rocpd_op; {}", kernels(5000));
    let writer = Writer::after(&path, &spill);
    assert!(error_of(&path).contains("locked by another process"));
    drop(writer);
    assert_eq!(ops_read_untouched(&path), 2000);
}

#[test]
fn odd_names_are_only_names() {
    let (folder, plain) = folder_with("trace.db", LITE, &kernels(3));
    let path = folder.path().join(OsStr::from_bytes(b"file:a b?mode=rw#%41\xff"));
    fs::rename(plain, &path).unwrap();
    assert_eq!(ops_read_untouched(&path), 3);
}

#[test]
fn gzip_is_told_by_content() {
    let (_folder, path) = folder_with("trace.db", LITE, &kernels(3000));
    let bytes = fs::read(&path).unwrap();
    let (first, second) = bytes.split_at(10);
    fs::write(&path, [gzip(first), gzip(second), vec![0; 100]].concat()).unwrap();
    assert_eq!(ops_read_untouched(&path), 3000, "two members, and padding");

    let packed = gzip(&bytes);
    fs::write(&path, &packed[..packed.len() - 4]).unwrap();
    assert_eq!(findings(&read(&path)), [("gzip_unverified", 1)]);
    fs::write(&path, &packed[..packed.len() / 2]).unwrap();
    let trace = read(&path);
    assert!((1000..2000).contains(&trace.ops.id.len()), "{}", trace.ops.id.len());
    assert_eq!(findings(&trace), [("file_cut", 1)]);
}

const KILLED_READER_FILE: &str = "RTL_TEST_KILLED_READER_FILE";

#[test]
fn a_reader_that_ends_abruptly_leaves_no_copy_behind() {
    if let Some(path) = std::env::var_os(KILLED_READER_FILE) {
        let trace = read(Path::new(&path));
        std::process::exit(trace.ops.id.len() as i32);
    }
    let (folder, live) = folder_with("live.db", LITE, &kernels(3));
    let packed = folder.path().join("packed.db");
    fs::write(&packed, gzip(&fs::read(&live).unwrap())).unwrap();
    let _writer = Writer::after(&live, "PRAGMA journal_mode = WAL; CREATE TABLE more (a)");
    for path in [packed, live] {
        let temporary = tempfile::tempdir().unwrap();
        let mut reader = Command::new(std::env::current_exe().unwrap());
        reader.arg("a_reader_that_ends_abruptly").env(KILLED_READER_FILE, path);
        assert_eq!(reader.env("TMPDIR", temporary.path()).output().unwrap().status.code(), Some(3));
        assert_eq!(fs::read_dir(&temporary).unwrap().count(), 0);
    }
}

#[test]
fn a_pipe_is_read_and_one_without_a_writer_is_empty() {
    let (folder, path) = folder_with("trace.db", LITE, &kernels(3000));
    let mut cat = Command::new("cat").arg(path).stdout(Stdio::piped()).spawn().unwrap();
    let descriptor = std::os::fd::AsRawFd::as_raw_fd(cat.stdout.as_ref().unwrap());
    assert_eq!(read(Path::new(&format!("/dev/fd/{descriptor}"))).ops.id.len(), 3000);
    cat.wait().unwrap();
    let fifo = folder.path().join("fifo");
    assert!(Command::new("mkfifo").arg(&fifo).status().unwrap().success());
    assert!(error_of(&fifo).contains("empty"));
}

#[test]
fn a_cut_file_gives_what_is_left() {
    let (_folder, path) = folder_with("trace.db", LITE, &kernels(3000));
    let bytes = fs::read(&path).unwrap();
    fs::write(&path, &bytes[..bytes.len() / 2]).unwrap();
    let trace = read(&path);
    assert!((1000..1500).contains(&trace.ops.id.len()));
    assert!(trace.ops.rows().all(|op| trace.ops.start[op] == 10 * trace.ops.id.get(op)));
    let finding = &trace.health.entries()[0];
    assert_eq!((finding.code, finding.severity), ("file_cut", Severity::Error));
    assert_eq!(trace.sources[0].own_tables.as_ref().unwrap().sqlite_uri(), None);
    for length in [7, 50, 100, 3000, 4096, 4 * 4096] {
        fs::write(&path, &bytes[..length]).unwrap();
        assert!(error_of(&path).contains("cut short"), "{length}");
    }
}

#[test]
fn each_bad_file_is_named_with_its_cause() {
    let (folder, path) = folder_with("trace.db", LITE, &kernels(3000));
    let whole = fs::read(&path).unwrap();
    let spoiled = |mut bytes: Vec<u8>, at: usize, length: usize| {
        bytes[at..at + length].fill(0xee);
        bytes
    };
    let altered = |sql: &str| {
        fs::write(&path, &whole).unwrap();
        Connection::open(&path).unwrap().execute_batch(sql).unwrap();
        fs::read(&path).unwrap()
    };
    let cases = [
        (Vec::new(), "the file is empty"),
        (gzip(b""), "the file is empty"),
        (b"Hello".to_vec(), "not a trace in a format that rtl reads"),
        (b"version https://git-lfs.github.com/spec/v1\n".to_vec(), "git lfs pull"),
        (b"PK\x03\x04...".to_vec(), "zip archive"),
        (spoiled(gzip(&whole), 2000, 50), "gzip data is corrupt"),
        (spoiled(whole.clone(), 16, 2), "header is not valid"),
        (spoiled(whole.clone(), 8 * 4096, 4096), "corrupt: page 9"),
        (altered("DROP TABLE rocpd_op"), "SQLite database, but not a trace"),
        (altered("DROP TABLE rocpd_string"), "no rocpd_string table"),
        (altered("ALTER TABLE rocpd_op DROP start"), "rocpd_op has no column start"),
        (altered("UPDATE rocpd_op SET start = NULL"), "none of its 3000 rows"),
    ];
    for (bytes, cause) in cases {
        fs::write(&path, bytes).unwrap();
        let message = error_of(&path);
        assert!(message.contains(cause), "{message}");
    }
    assert!(error_of(&folder.path().join("missing")).contains("No such file"));
    assert!(error_of(Path::new("/dev/null")).contains("not a file"));
    assert!(error_of(tempfile::tempdir().unwrap().path()).contains("no trace in this folder"));
}

#[test]
fn flipped_bits_never_panic() {
    let markers =
        "UPDATE rocpd_op SET roctxId = id / 3; UPDATE rocpd_op SET opType_id = 3 WHERE id % 3 = 0";
    let (_folder, path) = folder_with("trace.db", LITE, &(kernels(400) + markers));
    let (whole, mut rng) = (fs::read(&path).unwrap(), fastrand::Rng::with_seed(2));
    let mut readable = 0;
    for _ in 0..300 {
        let mut bytes = whole.clone();
        (0..4).for_each(|_| bytes[rng.usize(..whole.len())] ^= 1 << rng.u8(..8));
        fs::write(&path, bytes).unwrap();
        let run = rtl_convert::read(std::slice::from_ref(&path), &Silent);
        readable += u32::from(run.is_ok_and(|run| run.trace.launches().is_ok()));
    }
    assert!((20..280).contains(&readable), "{readable}");
}

#[derive(Default)]
struct Counted {
    total: AtomicU64,
    done: AtomicU64,
}

impl Progress for Counted {
    fn begin(&self, _stage: &str, total: u64) {
        self.total.store(total, Relaxed);
    }

    fn advance(&self, units: u64) {
        self.done.fetch_add(units, Relaxed);
    }
}

#[test]
fn folders_are_searched_in_natural_order() {
    let (folder, tenth) = folder_with("trace_10.db", LITE, &kernels(10));
    let at = |name: &str| folder.path().join(name);
    fs::create_dir(at("z")).unwrap();
    write(&at("trace_2.db"), LITE, &kernels(2));
    write(&at("z/no extension"), LITE, &kernels(1));
    write(&at("other.db"), "", "");
    symlink(folder.path(), at("z/loop")).unwrap();
    for (name, text) in [("log.txt", "x"), ("done", ""), ("._trace_2.db", "x"), ("trace_3.db", "")]
    {
        fs::write(at(name), text).unwrap();
    }
    let progress = Counted::default();
    let run = rtl_convert::read(&[folder.path().into(), tenth, at("z")], &progress).unwrap();
    let sizes: Vec<_> = run.trace.gpus.iter().map(|gpu| gpu.ops.len()).collect();
    assert_eq!(sizes, [2, 10, 1]);
    let failures: Vec<_> = run.failures.iter().map(|failure| failure.path()).collect();
    assert_eq!(failures, [at("trace_3.db")]);
    assert!(findings(&run.trace).contains(&("file_unreadable", 1)));
    assert!(progress.total.load(Relaxed) > 0);
    assert_eq!(progress.done.load(Relaxed), progress.total.load(Relaxed));
}
