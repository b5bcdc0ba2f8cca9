//! `--stacks`, against what programs measure of themselves.

use std::fs;
use std::process::Command;

use serde_json::{Value, json};

use super::support::*;
use crate::support::{Sandbox, python_with_torch};

const PROGRAMS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/cli/trace/stacks");
const SHARES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/cli/trace/stacks/shares.py");

/// Into `./program`. Without optimisation, each function needs a frame pointer that a blocked
/// thread does not give.
fn compile(sandbox: &Sandbox, compiler: &str, sources: &[&str]) {
    let mut command = Command::new(compiler);
    command.current_dir(sandbox.path("")).args(["-pthread", "-o", "program"]);
    command.args(sources.iter().map(|it| format!("{PROGRAMS}/{it}"))).outcome().success();
}

fn sample(sandbox: &Sandbox, command: &[&str]) -> Command {
    rtl(sandbox, &[&["trace", "--stacks", "--no-perfetto"], command].concat())
}

/// The lines of JSON that the workload printed.
fn printed(stdout: &str) -> Vec<Value> {
    stdout
        .lines()
        .filter_map(|line| serde_json::from_str(line).ok().filter(Value::is_array))
        .collect()
}

#[track_caller]
fn assert_within_five_points(sampled: &Value, measured: &Value) {
    let difference = sampled.as_f64().unwrap() - measured.as_f64().unwrap();
    assert!(difference.abs() <= 5.0, "{sampled} by samples, {measured} measured");
}

fn stacks(sandbox: &Sandbox) -> Vec<String> {
    let rows = sandbox.query(&["trace.db"], "SELECT DISTINCT stack FROM host_samples");
    rows.as_array().unwrap().iter().map(|row| row[0].as_str().unwrap().to_owned()).collect()
}

#[track_caller]
fn assert_has(stacks: &[String], pattern: &str) {
    let wanted = regex::Regex::new(pattern).unwrap();
    assert!(stacks.iter().any(|stack| wanted.is_match(stack)), "no {pattern} in {stacks:#?}");
}

fn gives_the_shares_of_a_child(python: &str) {
    let sandbox = Sandbox::new();
    let measured = printed(&sample(&sandbox, &[python, SHARES]).outcome().success()).remove(0);
    let share = |of| format!("100.0 * sum(CASE WHEN {of} THEN duration_ns END) / sum(duration_ns)");
    let shares = ["stack LIKE '%wait_for_data%'", "stack LIKE '%get_next_batch%'", "running"];
    let [a, b, c] = shares.map(share);
    let query =
        format!("SELECT {a} a, {b} b, {c} c FROM host_samples WHERE stack LIKE '%py: serve;%'");
    let sampled = &sandbox.query(&["trace.db"], &query)[0];
    for (column, measured) in [&measured[0], &measured[1], &measured[1]].into_iter().enumerate() {
        assert_within_five_points(&sampled[column], measured);
    }
    let stacks = stacks(&sandbox);
    assert_has(&stacks, "^shares.py: <module>;shares.py: serve;shares.py: wait_for_data;libc.so: ");
    assert_has(
        &stacks,
        r"^shares.py: <module>;shares.py: serve;shares.py: \S*get_next_batch;shares.py: größe$",
    );
    assert_has(&stacks, "^shares.py: <module>;subprocess.py: call;");
}

fn follows_python_through_c(python: &str) {
    let script = "import ctypes as c, time\n\
        def compare(a, b): time.sleep(0.5); return 0\n\
        def order(): c.CDLL(None).qsort(c.create_string_buffer(2), 2, 1, callback)\n\
        callback = c.CFUNCTYPE(c.c_int, c.c_void_p, c.c_void_p)(compare)\n\
        order()";
    let sandbox = Sandbox::new();
    sample(&sandbox, &[python, "-c", script]).outcome().success();
    let pattern =
        "^<string>: <module>;<string>: order;.*libc.so: qsort.*<string>: compare;libc.so: ";
    assert_has(&stacks(&sandbox), pattern);
    assert!(!stacks(&sandbox).concat().contains(".cpython-"));
}

#[test]
fn gives_the_shares_of_a_python_child() {
    // `RTL_TEST_PYTHONS` lists more interpreters, as `PATH` would.
    let more = std::env::var("RTL_TEST_PYTHONS").unwrap_or_default();
    for python in more.split_terminator(':').chain([&**PYTHON]) {
        gives_the_shares_of_a_child(python);
        follows_python_through_c(python);
    }
}

#[test]
fn puts_native_frames_between_those_of_python() {
    let Some(python) = python_with_torch() else { return };
    let script = "import time, torch\n\
        def hook(gradient): time.sleep(0.5)\n\
        def train(x): x.register_hook(hook); x.sum().backward()\n\
        train(torch.ones(1, requires_grad=True))";
    let sandbox = Sandbox::new();
    sample(&sandbox, &[&python, "-c", script]).outcome().success();
    let engine = "libtorch_cpu.so: torch::autograd::Engine::evaluate_function";
    assert_has(
        &stacks(&sandbox),
        &format!("^<string>: <module>;<string>: train;.*{engine};.*<string>: hook;libc.so"),
    );
}

#[test]
fn names_the_function_in_which_the_launching_thread_leaves_the_gpu_idle() {
    for mode in ["hip", "standard"] {
        let sandbox = Sandbox::new();
        let mut run = sample(&sandbox, &["-m", mode, &PYTHON, SHARES, "gpu"]);
        let stdout = run.simulated(&sandbox).outcome().success();
        let query = "SELECT 100.0 * sum(CASE WHEN frame LIKE '%get_next_batch' THEN idle_ns END) \
            / sum(CASE WHEN depth = 0 THEN idle_ns END) FROM stack_tree";
        assert_within_five_points(
            &sandbox.query(&["trace.db"], query)[0][0],
            &printed(&stdout)[0][1],
        );
        let evidence = sandbox.query(&["trace.db"], "SELECT evidence FROM findings WHERE rank = 1");
        assert!(
            evidence[0][0].as_str().unwrap().contains("is in `shares.py: größe`"),
            "{evidence}"
        );
        // The main thread does wait in the library, as the process exits.
        let ours = "SELECT stack FROM host_samples WHERE tid != pid AND stack LIKE 'librtl.so%'";
        assert_eq!(sandbox.query(&["trace.db"], ours), json!([]));
    }
}

#[test]
fn names_the_late_one_of_two_ranks_on_one_gpu() {
    let sandbox = Sandbox::new();
    compile(&sandbox, "mpicc", &["ranks.c"]);
    let run = |late| {
        let mut command = sample(&sandbox, &["mpiexec", "-n", "2", "./program", late]);
        command.simulated(&sandbox).outcome().success()
    };
    let stdout = run("1");
    let ranks = "SELECT rank, gpu, late, host_function FROM mpi_ranks";
    let expected = json!([[0, 0, false, null], [1, 0, true, "program: read_more_input"]]);
    assert_eq!(sandbox.query(&["trace.db"], ranks), expected, "{stdout}");
    assert!(stdout.contains("Rank 1 keeps the others waiting in MPI"), "{stdout}");
    assert_eq!(printed(&stdout).len(), 2);
    for measured in printed(&stdout) {
        let of_rank = format!("name = 'MPI_Allreduce' AND rank = {}", measured[0]);
        let query = format!("SELECT coalesce(sum(percent), 0) FROM mpi_calls WHERE {of_rank}");
        assert_within_five_points(&sandbox.query(&["trace.db"], &query)[0][0], &measured[1]);
    }

    assert!(!run("-1").contains("waiting in MPI"));
}

#[test]
fn names_the_functions_of_fortran_and_cpp() {
    let sandbox = Sandbox::new();
    compile(&sandbox, "gfortran", &["solver.f90", "mesh.cpp"]);
    sample(&sandbox, &["./program"]).outcome().success();
    let stacks = stacks(&sandbox);
    assert_has(&stacks, "^program: main;program: MAIN__;program: flow::relax$");
    assert_has(
        &stacks,
        "^program: main;program: MAIN__;program: refine_;program: mesh::Grid::split;libc.so: usleep",
    );
}

#[test]
fn leaves_waits_writes_signals_and_the_status_as_they_were() {
    let sandbox = Sandbox::new();
    compile(&sandbox, "cc", &["unnoticed.c"]);
    sample(&sandbox, &["./program"]).outcome().failure(42);
    let stacks = stacks(&sandbox);
    for function in ["wait_briefly", "write_much", "signal_often", "stop_a_child", "run_again"] {
        assert_has(&stacks, function);
    }
}

#[test]
fn without_ptrace_it_says_what_to_allow_and_records_the_rest() {
    let sandbox = Sandbox::new();
    compile(&sandbox, "cc", &["unnoticed.c"]);
    let inner = sample(&sandbox, &[&PYTHON, SHARES]);
    let mut command = Command::new(sandbox.path("program"));
    command.current_dir(sandbox.path("")).arg(inner.get_program()).args(inner.get_args());
    command.envs(inner.get_envs().filter_map(|(name, value)| Some((name, value?))));
    let outcome = command.outcome();
    assert!(outcome.stderr.contains("--cap-add SYS_PTRACE"), "{outcome:#?}");
    let stacks = stacks(&sandbox);
    assert_has(&stacks, "wait_for_data;libc.so: ");
    assert_has(&stacks, "get_next_batch;shares.py: größe$");
}

#[test]
fn a_kill_of_the_workload_or_the_launcher_keeps_the_samples() {
    let sandbox = Sandbox::new();
    let stderr = trace(&sandbox, "--stacks", "sleep:1 die:SIGKILL").outcome().failure(137);
    assert!(!stderr.contains("nothing was recorded"), "{stderr}");
    assert_has(&stacks(&sandbox), "workload.py: sleep;");

    let sandbox = Sandbox::new();
    let mut run = trace(&sandbox, "--stacks", "sleep:1 meet mark:after:20000").start();
    run.meet();
    run.proceed();
    run.child.kill().unwrap();
    // This returns only if the workload goes on to its end.
    run.finish();
    rtl(&sandbox, &["recover"]).outcome().success();
    assert_has(&stacks(&sandbox), "workload.py: sleep;");
    assert_eq!(sandbox.query(&["trace.db"], "SELECT count(*) FROM markers"), json!([[20000]]));
}

#[test]
fn samples_only_while_recording_and_only_if_asked() {
    let sandbox = Sandbox::new();
    let mut run = trace(&sandbox, "--stacks --paused", "sleep:0.3 meet").start();
    run.meet();
    rtl(&sandbox, &["trace", "--start"]).outcome().success();
    let file = sandbox.path(&recordings(&sandbox)[0]).join("stacks");
    eventually(|| fs::read_to_string(&file).unwrap().contains("py: meet").then_some(()));
    run.finish().success();
    let functions =
        sandbox.query(&["trace.db"], "SELECT DISTINCT host_function FROM host_samples").to_string();
    assert!(functions.contains("py: meet") && !functions.contains("py: sleep"), "{functions}");

    trace(&sandbox, "", "mark:a").outcome().success();
    assert_eq!(
        sqlite(&sandbox, "trace.db", "SELECT name FROM sqlite_master WHERE name LIKE 'rtl_host%'"),
        json!([])
    );
}

/// Its last line is cut short.
#[test]
fn recovers_stacks_of_version_1() {
    let sandbox = Sandbox::new();
    put(sandbox.path("trace.db.recording-abcdef/journal"), "rtl-recording\t1\nstarted\t1\n");
    fs::copy(
        format!("{PROGRAMS}/version-1.stacks"),
        sandbox.path("trace.db.recording-abcdef/stacks"),
    )
    .unwrap();
    assert!(
        rtl(&sandbox, &["recover"]).outcome().stderr.contains("no native frames while they run")
    );
    let query =
        "SELECT tid, rank, time_ns, duration_ns, running, stack FROM host_samples ORDER BY 3";
    let expected = json!([
        [7, 3, 1000, 10, true, "serve.py: <module>;serve.py: step"],
        [8, null, 1005, 10, false, "serve.py: <module>"],
        [7, 3, 1010, 20, false, "serve.py: <module>;serve.py: step;libc.so: read"],
    ]);
    assert_eq!(sandbox.query(&["trace.db"], query), expected);
}
