//! The formats of `rtl convert` other than Perfetto's, each read back by an independent reader.

mod otf2;
mod rocprofv3;
mod rpd;
mod tables;

use std::path::Path;
use std::process::Command;

use serde_json::Value;

use crate::support::{Dialect, Rpd, Sandbox};

const ODD_NAME: &str = "=cmd|' \"quoted\", \\ \n\u{1b}é";

/// One rank of two steps, on GPU 0 and with pid 100, so that any two of them collide. The host runs
/// ahead, ops overlap, and one takes no time.
fn write_rank(sandbox: &Sandbox, name: &str, dialect: Dialect, shift: i64) {
    let mut rpd = Rpd::create(sandbox.path(name), dialect);
    for (step, label) in [(0, "prefill"), (1, "decode")] {
        let (host, gpu) = (1000 + 100 * step + shift, 5000 + 1000 * step + shift);
        rpd.push(label, host).push("layer", host + 10);
        rpd.kernel(&format!("gemm_{shift}"), host + 20, gpu, gpu + 300 + shift).pop(host + 30);
        rpd.kernel(ODD_NAME, host + 40, gpu + 200, gpu + 400);
        rpd.kernel("nothing", host + 45, gpu + 400, gpu + 400);
        for (op_type, at) in [("CopyHostToDevice", 500), ("FillBuffer", 600), ("Barrier", 700)] {
            let time = host + at / 10;
            let call = (dialect != Dialect::Lite).then(|| rpd.call("hipMemcpy", time, time + 1));
            rpd.op("", op_type, call, gpu + at, gpu + at + 50);
        }
        rpd.pop(host + 90);
    }
    let shapes = match dialect {
        Dialect::Lite => String::from(
            "UPDATE rocpd_op SET completionSignal = 'wg=64,1,1 grid=' || (id + 100) || ',2,1'
             WHERE opType_id = (SELECT id FROM rocpd_string WHERE string = 'KernelExecution');
             INSERT INTO rocpd_metadata (tag, value) VALUES ('pid', '100');"
        ),
        _ => format!(
            "INSERT INTO rocpd_kernelapi SELECT api_id, '0x0', op_id + {shift}, 2, 1, 64, 1, 1, 0, 0,
                 description_id
             FROM rocpd_api_ops JOIN rocpd_op o ON o.id = op_id
             WHERE opType_id = (SELECT id FROM rocpd_string WHERE string = 'KernelExecution');
             CREATE TABLE rocpd_copyapi (api_ptr_id INTEGER PRIMARY KEY, size INTEGER);
             INSERT INTO rocpd_copyapi SELECT api_id, 5000000000 + op_id
             FROM rocpd_api_ops JOIN rocpd_op o ON o.id = op_id
             WHERE opType_id IN (SELECT id FROM rocpd_string WHERE string GLOB '[CF]*');"
        ),
    };
    rpd.db.execute_batch(&shapes).unwrap();
    rpd.db
        .execute_batch(&format!(
            "CREATE TABLE rocpd_monitor (id INTEGER PRIMARY KEY, deviceType TEXT, deviceId INTEGER,
                 monitorType TEXT, start INTEGER, end INTEGER, value TEXT);
             INSERT INTO rocpd_monitor VALUES
                 (1, 'gpu', 0, 'sclk', 5100 + {shift}, 6100, '2100'),
                 (2, 'gpu', 0, 'sclk', 6100 + {shift}, 7000, '0.5'),
                 (3, 'gpu', 1, 'sclk', 5200 + {shift}, 7000, '132');
             CREATE TABLE rocpd_counter (id INTEGER PRIMARY KEY, value REAL, op_id INTEGER,
                 name_id INTEGER);
             INSERT INTO rocpd_counter SELECT id, id / 4.0, id, opType_id FROM rocpd_op
             WHERE gpuId = 0;"
        ))
        .unwrap();
}

/// Runs a script of `tests/readers` in the sandbox, with the packages that `scripts/setup` installs.
#[track_caller]
pub(crate) fn read_with(sandbox: &Sandbox, script: &str, args: &[&str]) -> Value {
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    let mut python = Command::new(root.join(".venv/bin/python"));
    python.current_dir(sandbox.path(".")).arg(root.join("tests/readers").join(script)).args(args);
    let output = python.output().expect("run scripts/setup first");
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    serde_json::from_slice(&output.stdout).unwrap()
}

/// Rows in an order that does not depend on their source.
fn sorted(rows: impl IntoIterator<Item = Value>) -> Vec<String> {
    let mut rows: Vec<_> = rows.into_iter().map(|row| row.to_string()).collect();
    rows.sort();
    rows
}

#[track_caller]
fn sorted_query(sandbox: &Sandbox, args: &[&str], sql: &str) -> Vec<String> {
    sorted(sandbox.query(args, sql).as_array().unwrap().clone())
}
