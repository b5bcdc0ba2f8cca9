//! `--torch-labels` and `--torch-operators`.

use std::{env, fs};

use serde_json::{Value, json};

use super::support::*;
use crate::support::{Sandbox, python_with_torch};

const PROGRAM: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/cli/trace/labels.py");

#[test]
fn the_programs_own_sitecustomize_still_runs() {
    let sandbox = Sandbox::new();
    put(sandbox.path("site/sitecustomize.py"), "print('ran')\nANSWER = 42\n");
    let script = "import sitecustomize, sys; print(sitecustomize.ANSWER, 'ctypes' in sys.modules)";
    let mut command = rtl(&sandbox, &["trace", "--torch-labels", &PYTHON, "-c", script]);
    assert_eq!(command.env("PYTHONPATH", "site").outcome().success(), "ran\n42 False\n");

    let outcome = trace(&sandbox, "--torch-labels", "mark:a").env_remove("PYTHONPATH").outcome();
    assert!(!outcome.stderr.contains("sitecustomize"), "{outcome:?}");
}

#[test]
fn labels_arrive_from_every_worker_and_from_the_engines() {
    let Some(python) = python_with_torch() else { return };
    let sandbox = Sandbox::new();
    // Stand-ins with the engines' module names, and their conditions for labelling a step.
    put(sandbox.path("site/sitecustomize.py"), "import builtins\nbuiltins.CUSTOMISED = True\n");
    put(
        sandbox.path("site/sglang/srt/model_executor/model_runner.py"),
        "import torch
def forward():
    if torch.autograd._profiler_enabled():
        with torch.profiler.record_function('step[DECODE bs=4]'): pass
",
    );
    put(
        sandbox.path("site/vllm/v1/worker/gpu_worker.py"),
        "import contextlib
class Worker:
    profiler = None
    def annotate_profile(self, label):
        if not self.profiler: return contextlib.nullcontext()
        self.profiler.step()
        return self.profiler.annotate_context_manager(label)
",
    );
    let mut command = rtl(&sandbox, &["trace", "--torch-labels", &python, PROGRAM]);
    let outcome = command.env("PYTHONPATH", sandbox.path("site")).outcome();
    assert!(
        !outcome.stderr.contains("Warning") && !outcome.stderr.contains("cannot"),
        "{outcome:?}"
    );
    outcome.success();

    let query = "SELECT name, depth FROM markers WHERE name NOT LIKE '%dynamo%' ORDER BY start_ns";
    let expected = json!([
        ["outer é", 0],
        ["decorated", 1],
        ["decorated", 2],
        ["raises", 0],
        ["compiled", 0],
        ["profiled", 0],
        ["step[DECODE bs=4]", 0],
        ["execute_context_1(9)_generation_0(0)", 0],
        ["fork", 0],
        ["spawn", 0],
    ]);
    assert_eq!(sandbox.query(&["trace.db"], query), expected);
    assert_eq!(
        sandbox.query(&["trace.db"], "SELECT count(DISTINCT pid) FROM markers"),
        json!([[3]])
    );
    let unclosed = "SELECT * FROM rtl_health WHERE code = 'unclosed_markers'";
    assert_eq!(sqlite(&sandbox, "trace.db", unclosed), json!([]));
}

#[test]
fn operators_are_as_pytorchs_profiler_has_them_and_reach_into_graphs() {
    let Some(python) = python_with_torch() else { return };
    let (sandbox, program) = (Sandbox::new(), PROGRAM.replace("labels.py", "operators.py"));
    let mut command = rtl(&sandbox, &["trace", "--torch-operators", &python, &program]);
    let outcome = command.simulated(&sandbox).outcome();
    assert!(!outcome.stderr.contains("RecordFunction"), "{outcome:?}");
    outcome.success();

    const KEYS: [&str; 3] = ["Input Dims", "Input type", "Concrete Inputs"];
    let profile: Value =
        serde_json::from_slice(&fs::read(sandbox.path("profile.json")).unwrap()).unwrap();
    let events = profile["traceEvents"].as_array().unwrap().iter();
    let mut events: Vec<_> = events.filter(|event| event["cat"] == "cpu_op").collect();
    events.sort_by_key(|event| event["args"]["Ev Idx"].as_u64());
    let query = "SELECT m.name FROM markers m JOIN markers p ON p.name = 'profiled'
                 WHERE m.start_ns > p.start_ns AND m.end_ns < p.end_ns ORDER BY m.start_ns";
    let markers = sandbox.query(&["trace.db"], query);
    assert!(events.len() > 100 && events.len() == markers.as_array().unwrap().len());
    for (event, marker) in events.iter().zip(markers.as_array().unwrap()) {
        let (label, inputs) = marker[0].as_str().unwrap().split_once(", inputs = ").unwrap();
        let (args, inputs) = (&event["args"], serde_json::from_str::<Value>(inputs).unwrap());
        // The profiler copies a node's number to the call around it.
        let sequence = args.get("Sequence number").filter(|_| !label.starts_with("autograd::"));
        let sequence = sequence.map(|it| format!(", seq = {it}"));
        assert_eq!(
            label,
            event["name"].as_str().unwrap().to_owned() + &sequence.unwrap_or_default()
        );
        for key in KEYS {
            assert_eq!(&inputs[key], args.get(key).unwrap_or(&json!([])), "{label}");
        }
    }

    let query = "SELECT framework_op, input_dims, r.name, r.depth
                 FROM ops LEFT JOIN regions r ON r.id = region_id ORDER BY start_ns";
    let expected =
        json!([["test::fill", "[[8],[]]", null, null], ["test::fill", "[[32,64],[]]", "mlp", 1]]);
    assert_eq!(sandbox.query(&["trace.db"], query), expected);
    let types = "SELECT input_types FROM framework_shapes ORDER BY 1";
    let expected = json!([[r#"["c10::Half","Scalar"]"#], [r#"["float","Scalar"]"#]]);
    assert_eq!(sandbox.query(&["trace.db"], types), expected);
    assert_eq!(sqlite(&sandbox, "trace.db", "SELECT * FROM rtl_health"), json!([]));
}

#[test]
fn without_a_compiler_the_workload_runs_and_is_told_why_it_has_no_operators() {
    let sandbox = Sandbox::new();
    let torch = "import types\n__version__ = '2.9'\nversion = types.SimpleNamespace(git_version='')\n\
                 def compiled_with_cxx11_abi(): return True\n";
    put(sandbox.path("torch/__init__.py"), torch);
    let script = "import torch; print('ran')";
    let mut command = rtl(&sandbox, &["trace", "--torch-operators", &PYTHON, "-c", script]);
    let outcome = command.env("CXX", "no-such-compiler").outcome();
    assert!(outcome.stderr.contains("--torch-operators needs a C++ compiler"), "{outcome:?}");
    assert_eq!(outcome.success(), "ran\n");
}
