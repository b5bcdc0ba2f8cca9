//! Asks Perfetto's own trace processor what it makes of a file.

use std::io::{BufRead, BufReader, Write};
use std::path::Path;
use std::process::{Child, Command, Stdio};

use prost::Message;
use serde_json::Value;

const APPEND_TRACE_DATA: i32 = 1;
const FINALIZE_TRACE_DATA: i32 = 2;
const QUERY_STREAMING: i32 = 3;

pub(crate) struct Perfetto(Child);

impl Perfetto {
    pub(crate) fn start() -> Self {
        let mut node = Command::new("node");
        node.arg(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/perfetto/processor.js"));
        Self(node.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().expect("run scripts/setup"))
    }

    /// Takes the place of the trace before. Fails if Perfetto counts any error or loss.
    #[track_caller]
    pub(crate) fn load(&mut self, path: &Path) {
        let data = std::fs::read(path).unwrap();
        self.call(Rpc { request: APPEND_TRACE_DATA, append_trace_data: data, ..Rpc::default() });
        self.call(Rpc { request: FINALIZE_TRACE_DATA, ..Rpc::default() });
        // Those of `config` are remarks on a recorder's settings.
        let faults = "stats WHERE value > 0 AND (severity != 'info' OR name GLOB 'flow_*') \
            AND name NOT GLOB 'config_*'";
        assert_eq!(self.rows("name, value", faults), [] as [Value; 0], "in {}", path.display());
    }

    /// `SELECT columns FROM rest`, each row as a JSON array.
    #[track_caller]
    pub(crate) fn rows(&mut self, columns: &str, rest: &str) -> Vec<Value> {
        let query_args = Some(Query { sql: format!("SELECT json_array({columns}) FROM {rest}") });
        let replies = self.call(Rpc { request: QUERY_STREAMING, query_args, ..Rpc::default() });
        let batches =
            replies.into_iter().filter_map(|rpc| rpc.query_result).flat_map(|it| it.batch);
        let cells: String = batches.map(|batch| batch.string_cells).collect();
        cells.split_terminator('\0').map(|row| serde_json::from_str(row).unwrap()).collect()
    }

    #[track_caller]
    fn call(&mut self, request: Rpc) -> Vec<Rpc> {
        let digits =
            |byte: u8| [byte >> 4, byte & 15].map(|half| b"0123456789abcdef"[half as usize]);
        let request = Stream { messages: vec![request] }.encode_to_vec();
        let line: Vec<u8> = request.into_iter().flat_map(digits).chain([b'\n']).collect();
        self.0.stdin.as_mut().unwrap().write_all(&line).unwrap();

        let mut line = String::new();
        BufReader::new(self.0.stdout.as_mut().unwrap()).read_line(&mut line).unwrap();
        assert!(line.ends_with('\n'), "the trace processor died; has scripts/setup been run?");
        let byte = |at: usize| u8::from_str_radix(&line[2 * at..][..2], 16).unwrap();
        let bytes: Vec<u8> = (0..line.len() / 2).map(byte).collect();
        let replies = Stream::decode(&bytes[..]).unwrap().messages;
        for reply in &replies {
            let appended = reply.append_result.iter().map(|result| &result.error);
            let finalized = reply.finalize_result.iter().map(|result| &result.error);
            let queried = reply.query_result.iter().map(|result| &result.error);
            for error in appended.chain(finalized).chain(queried).chain([&reply.fatal_error]) {
                assert_eq!(error, "");
            }
        }
        replies
    }
}

impl Drop for Perfetto {
    fn drop(&mut self) {
        // This closes its stdin, at which it ends.
        self.0.wait().unwrap();
    }
}

#[derive(Message)]
struct Stream {
    #[prost(message, repeated, tag = "1")]
    messages: Vec<Rpc>,
}

/// `TraceProcessorRpc`, of Perfetto's `trace_processor.proto`.
#[derive(Message)]
struct Rpc {
    #[prost(int32, tag = "2")]
    request: i32,
    #[prost(string, tag = "5")]
    fatal_error: String,
    #[prost(bytes, tag = "101")]
    append_trace_data: Vec<u8>,
    #[prost(message, optional, tag = "103")]
    query_args: Option<Query>,
    #[prost(message, optional, tag = "201")]
    append_result: Option<Appended>,
    #[prost(message, optional, tag = "203")]
    query_result: Option<Queried>,
    #[prost(message, optional, tag = "212")]
    finalize_result: Option<Finalized>,
}

#[derive(Message)]
struct Query {
    #[prost(string, tag = "1")]
    sql: String,
}

#[derive(Message)]
struct Appended {
    #[prost(string, tag = "2")]
    error: String,
}

#[derive(Message)]
struct Finalized {
    #[prost(string, tag = "1")]
    error: String,
}

#[derive(Message)]
struct Queried {
    #[prost(string, tag = "2")]
    error: String,
    #[prost(message, repeated, tag = "3")]
    batch: Vec<Cells>,
}

#[derive(Message)]
struct Cells {
    /// Each ends in a zero byte.
    #[prost(string, tag = "5")]
    string_cells: String,
}
