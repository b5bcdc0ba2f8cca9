use std::fs;
use std::path::{Path, PathBuf};

use rtl_spool::env::Mode;
use rtl_spool::*;

fn header() -> Header {
    let mut header = Header::default();
    header.pid = 4242;
    header.parent_pid = 4200;
    header.host = "node7".into();
    header.command = "python3 model.py".into();
    header.rank = Some(3);
    header.started = 1_000;
    header.started_unix = 1_790_000_000_123_456_789;
    header.mode = Mode::Hip;
    header.attachment = Attachment::Attached;
    header.runtime = "/opt/rocm/lib/libhsa-runtime64.so.1.18.0".into();
    header.stop = Some(Stop::SizeLimit);
    header.exited = true;
    header.in_flight = 2;
    header.set_lost(Loss::KernelsWithoutRoom, 5);
    header.set_lost(Loss::CutNames, 1);
    header
}

/// One of each kind, definitions first.
fn records() -> Vec<Record<'static>> {
    let (tid, marker, call) = (4243, 11, 12);
    let (arch, model) = (b"gfx942", b"AMD Instinct MI300X");
    vec![
        Record::Gpu(Gpu { index: 1, node: 3, pci_domain: 2, pci_location: 0xc109, arch, model }),
        Record::Name { id: 1, text: b"_Z5scalePf" },
        Record::Name { id: 2, text: b"hipLaunchKernel, exactly" },
        Record::Marker(Marker {
            id: marker,
            parent: 10,
            tid,
            time: 2_000,
            kind: MarkerKind::Started,
            name: b"decode \xff",
        }),
        Record::Call(Call {
            id: call,
            name: 2,
            tid,
            start: 2_100,
            end: 2_200,
            marker,
            status: -3,
            argument: None,
            stream: Some(0),
        }),
        Record::Kernel(Kernel {
            name: 1,
            gpu: 1,
            queue: 6,
            tid,
            start: 2_300,
            end: (1 << 60) + 1,
            marker,
            call,
            grid: [1024, 2, 3],
            workgroup: [256, 4, 5],
        }),
        Record::Copy(Transfer {
            gpu: 1,
            from: None,
            to: Some(1),
            bytes: 5 << 32,
            tid,
            start: 2_400,
            end: 2_500,
            marker,
            call,
        }),
        Record::MarkerEnd { id: marker, tid: 4244, time: 2_600 },
        Record::Pause { tid, time: 2_700, paused: true },
    ]
}

fn fixture() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/version-1.spool")
}

fn shown(records: &[Record]) -> Vec<String> {
    records.iter().map(|record| format!("{record:?}")).collect()
}

fn read(reader: &mut Reader) -> Vec<String> {
    let mut all = Vec::new();
    reader.read(|record| all.push(format!("{record:?}"))).unwrap();
    all
}

#[test]
fn version_1_is_still_read() {
    let mut reader = Reader::open(&fixture()).unwrap();
    assert_eq!(reader.header().unwrap(), header());
    assert_eq!(read(&mut reader), shown(&records()));
    assert_eq!((reader.unreadable(), reader.is_cut().unwrap()), (0, false));
    assert_eq!(read(&mut reader), [""; 0]);
}

fn header_2() -> Header {
    let mut header = header();
    header.set_lost(Loss::UnknownCalls, 7);
    header.set_lost(Loss::MovedSignal, 9);
    header
}

#[test]
fn version_2_is_still_read() {
    let mut reader = Reader::open(&fixture().with_file_name("version-2.spool")).unwrap();
    assert_eq!((reader.header().unwrap(), read(&mut reader)), (header_2(), shown(&records())));
}

#[test]
fn version_3_is_written_and_read() {
    let graph = 1_500;
    let mut all = vec![Record::GraphFrame(GraphFrame { graph, id: 8, parent: 7, name: b"mlp" })];
    all.extend(records());
    for (work, symbol) in [(Work::Kernel, &b"_Z5scalePf"[..]), (Work::Copy, b""), (Work::Fill, b"")]
    {
        all.push(Record::GraphNode(GraphNode { graph, time: 1_600, frame: 8, work, symbol }));
    }
    for argument in [Argument::Bytes(64), Argument::Event(0x7f00), Argument::Graph(graph)] {
        all.push(Record::Call(Call { argument: Some(argument), ..Call::default() }));
    }
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("a.spool");
    let mut writer = Writer::with_chunk_bytes(&path, &Header::default(), 256).unwrap();
    all.iter().for_each(|&record| writer.write(record).unwrap());
    writer.set_header(&header_2()).unwrap();

    let fixture = fixture().with_file_name("version-3.spool");
    assert!(fs::read(path).unwrap() == fs::read(&fixture).unwrap());
    let mut reader = Reader::open(&fixture).unwrap();
    assert_eq!((reader.header().unwrap(), read(&mut reader)), (header_2(), shown(&all)));
}

#[test]
fn a_pci_address_is_spelled_as_in_sysfs() {
    let Record::Gpu(gpu) = records()[0] else { unreachable!() };
    assert_eq!(gpu.pci_address(), "0002:c1:01.1");
}

#[test]
fn a_consumer_gets_each_record_once_and_in_constant_space() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("a.spool");
    let mut writer = Writer::with_chunk_bytes(&path, &header(), 256).unwrap();
    let mut reader = Reader::consume(&path).unwrap();
    let mut random = fastrand::Rng::with_seed(1);
    let mut id = 0;
    for _ in 0..300 {
        let mut batch = Vec::new();
        for _ in 0..random.usize(..20) {
            id += 1;
            batch.push(Record::MarkerEnd { id, tid: 1, time: id });
        }
        batch.iter().for_each(|&record| writer.write(record).unwrap());
        assert_eq!(read(&mut reader), shown(&batch));
    }
    assert!(fs::metadata(&path).unwrap().len() <= 4096 + 5 * 256);
    assert!(reader.was_consumed().unwrap());
}

#[test]
fn a_cut_spool_gives_only_whole_records() {
    let (whole, all) = (fs::read(fixture()).unwrap(), shown(&records()));
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("cut.spool");
    let mut most = 0;
    for length in 4096..whole.len() {
        fs::write(&path, &whole[..length]).unwrap();
        let mut reader = Reader::open(&path).unwrap();
        let got = read(&mut reader);
        assert!(got.len() >= most && all.starts_with(&got), "cut at {length}");
        assert!(reader.is_cut().unwrap());
        most = got.len();
    }
    assert_eq!(most, all.len());
}

#[test]
fn damage_is_counted_and_never_panics() {
    let whole = fs::read(fixture()).unwrap();
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("damaged.spool");
    let mut random = fastrand::Rng::with_seed(2);
    let mut counted = 0;
    for _ in 0..500 {
        let mut bytes = whole.clone();
        for _ in 0..8 {
            bytes[random.usize(4096..whole.len())] = random.u8(..);
        }
        fs::write(&path, bytes).unwrap();
        let mut reader = Reader::open(&path).unwrap();
        read(&mut reader);
        counted += reader.unreadable();
    }
    assert!(counted > 50);
}

#[test]
fn other_files_are_refused_with_the_reason() {
    let whole = fs::read(fixture()).unwrap();
    let folder = tempfile::tempdir().unwrap();
    let refusal = |bytes: &[u8]| {
        fs::write(folder.path().join("file"), bytes).unwrap();
        Reader::open(&folder.path().join("file")).unwrap_err().to_string()
    };
    let with = |at: usize, byte| [&whole[..at], &[byte], &whole[at + 1..]].concat();
    assert_eq!(refusal(b""), "not a spool");
    assert!(refusal(&whole[..100]).contains("cut short"));
    assert!(refusal(&with(8, 4)).contains("format version 4"));
    assert!(refusal(&with(13, 0)).contains("damaged"));
}

#[test]
fn a_folder_has_a_control_file_and_spools() {
    let folder = tempfile::tempdir().unwrap();
    let folder = folder.path();
    let launcher = Control::create(folder, Some(1 << 20), true).unwrap();
    assert!(launcher.is_paused().unwrap());
    Control::open(folder).unwrap().set_paused(false).unwrap();
    assert!(!launcher.is_paused().unwrap());

    Writer::create(&folder.join("a.spool"), &header()).unwrap();
    fs::write(folder.join("just-made.spool"), "").unwrap();
    assert_eq!(spools_in(folder).unwrap(), [folder.join("a.spool")]);
}

#[test]
fn a_command_line_keeps_only_its_program_and_script() {
    for (line, kept) in [
        ("/usr/bin/curl|-H|Authorization: Bearer S|-u|bob:S", "curl"),
        ("./serve|S", "serve"),
        ("/opt/venv/bin/python3.12|/home/ann/train.py|--api-key|S|S", "python3.12 train.py"),
        ("python|-uB|-W|ignore|-Xdev|runs/lr=3/train.py|S", "python train.py"),
        ("python|-um|vllm.serve|S", "python -m vllm.serve"),
        ("python|-mvllm|S", "python -m vllm"),
        ("python|-c|S", "python"),
        ("python|-ucS|S", "python"),
        ("python|-|S", "python"),
        ("python|--unknown|S", "python"),
        ("bash|job.sh|S", "bash job.sh"),
        ("sh|-c|S", "sh"),
        ("node|https://bob:a/S@host", "node"),
        ("worker: serve --key a/S||", "worker:"),
        ("TOKEN=a/S|run", ""),
        ("", ""),
    ] {
        assert_eq!(rtl_spool::command::recorded(line.split('|'), false), kept, "{line}");
    }
    assert_eq!(rtl_spool::command::recorded(["/bin/a", "-k", "S", ""], true), "/bin/a -k S");
}
