use std::fs;
use std::io::{Read, Write};
use std::net::{TcpListener, TcpStream};
use std::process::Command;

use serde_json::{Value, json};

use super::support::*;
use super::telemetry::build_sysfs;
use crate::support::Sandbox;

pub(super) struct Live(String);

impl Live {
    pub(super) fn of(run: &mut Running) -> Self {
        Self(run.said("live at http://").split('/').next().unwrap().to_owned())
    }

    fn get_as(&self, path: &str, host: &str) -> (u16, String) {
        let mut stream = TcpStream::connect(&self.0).unwrap();
        write!(stream, "GET {path} HTTP/1.1\r\nHost: {host}\r\nConnection: close\r\n\r\n").unwrap();
        let mut response = String::new();
        stream.read_to_string(&mut response).unwrap();
        (response[9..12].parse().unwrap(), response.split_once("\r\n\r\n").unwrap().1.to_owned())
    }

    pub(super) fn get(&self, path: &str) -> String {
        let (status, body) = self.get_as(path, &self.0);
        assert_eq!(status, 200);
        body
    }

    fn metrics(&self, name: &str) -> Vec<Value> {
        let signals: Value = serde_json::from_str(&self.get("/signals")).unwrap();
        signals["metrics"]
            .as_array()
            .unwrap()
            .iter()
            .filter(|it| it["name"] == name)
            .cloned()
            .collect()
    }

    /// Name, nanoseconds and count of each frame, by name.
    fn profile(&self, name: &str) -> Value {
        let metrics = self.metrics(name);
        let frames = metrics.iter().flat_map(|it| it["stats"]["frames"].as_array().unwrap());
        let mut rows: Vec<_> =
            frames.map(|it| json!([it["name"], it["value"], it["samples"]])).collect();
        rows.sort_by_key(|row| row[0].to_string());
        rows.into()
    }
}

#[test]
fn totals_equal_the_finished_traces_and_prometheus_accepts_them() {
    let sandbox = Sandbox::new();
    build_sysfs(&sandbox);
    let steps = "fill:2 push:prefill copy push:layer fill:30 pop pop meet \
                 push:execute_context_0(0)_generation_3(3) fill:500 pop push:odd fill:7 pop meet";
    let mut command = trace(&sandbox, r#"--live --port 0 --phase a"b\c=^odd"#, steps);
    let mut run = command.simulated(&sandbox).start();
    let live = Live::of(&mut run);
    let reaches = |kernels: u64, waits: u64| {
        let counts = || {
            ["rocm_kernels_nanoseconds", "rocm_sync_nanoseconds"]
                .map(|it| live.profile(it)[0][2].clone())
        };
        eventually(|| (counts() == [kernels, waits]).then_some(()));
    };
    run.meet();
    reaches(32, 2);
    run.proceed();
    let pid = run.meet();
    reaches(539, 4);

    let [kernels, copies, waits, phases] = ["kernels", "memcpy", "sync", "phase"]
        .map(|name| live.profile(&format!("rocm_{name}_nanoseconds")));
    let bytes = &live.metrics("rocm_memcpy_bytes")[0];
    assert_eq!(bytes["tags"], json!({"process.pid": pid.to_string(), "kind": "host_to_device"}));
    assert_eq!((&bytes["type"], &bytes["stats"]), (&json!("counter"), &json!({"total": 8 << 20})));
    let values =
        |name| live.metrics(name).iter().map(|it| it["stats"]["value"].clone()).collect::<Value>();
    assert_eq!(values("gpu_power_usage_watts"), json!([612.25, 35.0]));
    assert_eq!(values("gpu_temperature_celsius"), json!([71.5, 40.0]));
    assert_eq!(values("gpu_memory_free_bytes"), json!([56141652992.0]));
    assert_eq!(values("gpu_pcie_link_generation"), json!([5.0]));
    let (exposition, page) = (live.get("/metrics"), live.get("/"));
    run.finish().success();

    let of_trace = |query: &str| sandbox.query(&["trace.db", "--phase", r#"a"b\c=^odd"#], query);
    let totals = "sum(duration_ns), count(*)";
    assert_eq!(
        kernels,
        of_trace(&format!("SELECT name, {totals} FROM ops WHERE kind = 'fill' GROUP BY 1"))
    );
    assert_eq!(
        copies,
        of_trace(&format!("SELECT 'host_to_device', {totals} FROM ops WHERE kind = 'copy'"))
    );
    assert_eq!(
        waits,
        of_trace(&format!(
            "SELECT name, {totals} FROM calls WHERE name LIKE '%Synchronize' GROUP BY 1"
        ))
    );
    assert_eq!(
        phases,
        of_trace(&format!(
            "SELECT phase, {totals} FROM ops WHERE phase IS NOT NULL GROUP BY 1 ORDER BY 1"
        ))
    );
    assert_eq!(phases.as_array().unwrap().len(), 3);
    assert!(page.contains("539 kernels") && page.contains("612 W"));

    let decode = format!(
        "rocm_phase_seconds_total{{phase=\"decode\"}} 0.{:09}\n",
        phases[1][1].as_u64().unwrap()
    );
    assert!(exposition.contains(&decode), "{exposition}");
    fs::write(sandbox.path("metrics"), exposition).unwrap();
    let unpacked = concat!(env!("CARGO_MANIFEST_DIR"), "/.venv/bin/promtool");
    let mut promtool =
        Command::new(if fs::exists(unpacked).unwrap() { unpacked } else { "promtool" });
    promtool.args(["check", "metrics"]).stdin(fs::File::open(sandbox.path("metrics")).unwrap());
    let checked = promtool.output().expect("promtool is missing; run scripts/setup");
    assert!(checked.status.success() && checked.stderr.is_empty(), "{checked:?}");
}

#[test]
fn answers_only_under_a_loopback_name() {
    let sandbox = Sandbox::new();
    fs::copy(WORKLOAD, sandbox.path("<script>x")).unwrap();
    let mut run =
        rtl(&sandbox, &["trace", "--live", "--port", "0", &PYTHON, "<script>x", "meet"]).start();
    let live = Live::of(&mut run);
    assert!(live.0.starts_with("127.0.0.1:"));
    for path in ["/", "/sections", "/signals", "/metrics", "/health"] {
        assert_eq!(live.get_as(path, "localhost:9").0, 200);
        assert_eq!(live.get_as(path, "rebound.invalid").0, 403);
    }
    assert!(live.get("/sections").contains("&lt;script&gt;x"));
    let signals: Value = serde_json::from_str(&live.get("/signals")).unwrap();
    let keys: Vec<_> = signals.as_object().unwrap().keys().collect();
    assert_eq!(
        keys,
        ["profiler", "payload_ns", "start_ns", "context", "metrics", "errors", "resources"]
    );
    run.finish().success();
}

#[test]
fn a_taken_port_stops_the_run_before_it_starts() {
    let (sandbox, taken) = (Sandbox::new(), TcpListener::bind("127.0.0.1:0").unwrap());
    let flags = format!("--live --port {}", taken.local_addr().unwrap().port());
    let outcome = trace(&sandbox, &flags, "meet").outcome();
    assert!(outcome.stdout.is_empty() && sandbox.files().is_empty());
    assert!(outcome.failure(1).contains("--port"));
}

#[test]
fn with_no_trace_the_disk_is_used_again() {
    const ROUNDS: usize = 12;
    let sandbox = Sandbox::new();
    // A round takes two of the spool's chunks, and the kernel shows that it has been read.
    let steps = ["mark:decode:2700 fill:1 meet"; ROUNDS].join(" ");
    let mut command = trace(&sandbox, "--live --port 0 --no-trace --spool-dir .", &steps);
    let mut run = command.simulated(&sandbox).start();
    let live = Live::of(&mut run);
    let mut sizes = Vec::new();
    for round in 1..=ROUNDS {
        run.meet();
        eventually(|| (live.profile("rocm_kernels_nanoseconds")[0][2] == round).then_some(()));
        let files = fs::read_dir(sandbox.path(&recordings(&sandbox)[0])).unwrap();
        sizes.push(files.map(|file| file.unwrap().metadata().unwrap().len()).sum::<u64>());
        run.proceed();
    }
    // Two chunks are made ahead.
    assert!(sizes[ROUNDS - 1] - sizes[0] <= 4 * (256 << 10), "{sizes:?}");
    assert_eq!(run.finish().success(), "");
    assert_eq!(sandbox.files(), [".log"]);
}
