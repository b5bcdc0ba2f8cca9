use serde_json::Value;

use super::support::*;
use crate::support::{Outcome, Sandbox};

/// The verdict and the detail.
#[track_caller]
fn check(outcome: &Outcome, name: &str) -> String {
    let rows: Vec<Value> = serde_json::from_str(&outcome.stdout).unwrap();
    let row = rows.iter().find(|row| row["check"] == name).unwrap_or_else(|| panic!("{outcome:?}"));
    format!("{} {}", row["verdict"].as_str().unwrap(), row["detail"].as_str().unwrap())
}

fn build_driver(sandbox: &Sandbox) {
    let nodes = sandbox.path(".root/sys/class/kfd/kfd/topology/nodes");
    put(nodes.join("0/properties"), "cpu_cores_count 96\nsimd_count 0\n");
    for node in 1..=2 {
        let gpu =
            format!("simd_count 416\ngfx_target_version 90010\ndrm_render_minor {}\n", 127 + node);
        put(nodes.join(format!("{node}/properties")), &gpu);
    }
    put(sandbox.path(".root/sys/module/amdgpu/version"), "6.12.12\n");
}

#[test]
fn names_what_is_missing_and_what_is_in_the_way() {
    let sandbox = Sandbox::new();
    let doctor = || rtl(&sandbox, &["doctor", "--no-self-test", "--format", "json"]);
    let bare = doctor().outcome();
    assert_eq!(bare.status, Some(1));
    assert!(check(&bare, "driver").starts_with("failed The amdgpu driver is not loaded"));
    assert!(check(&bare, "library").starts_with("ok"));

    build_driver(&sandbox);
    let container = doctor().env("ROCP_TOOL_LIBRARIES", "tool.so").outcome();
    assert_eq!(check(&container, "driver"), "ok amdgpu 6.12.12 with 2 GPUs (gfx90a).");
    assert!(check(&container, "permissions").starts_with("failed /dev/kfd is missing"));
    assert!(check(&container, "conflicts").starts_with("warning ROCP_TOOL_LIBRARIES"));

    for file in ["dev/kfd", "dev/dri/renderD128", "rocm/libhsa-runtime64.so.1"] {
        put(sandbox.path(".root").join(file), "");
    }
    let fit = doctor().env("LD_LIBRARY_PATH", sandbox.path(".root/rocm")).outcome();
    assert!(check(&fit, "permissions").starts_with("warning 1 of 2 GPUs"));
    assert!(check(&fit, "runtime").contains(".root/rocm/libhsa-runtime64.so.1"));
    fit.success();
}

#[test]
fn the_self_test_compares_counts_and_measures() {
    let sandbox = Sandbox::new();
    let outcome = rtl(&sandbox, &["doctor", "--format", "json"]).simulated(&sandbox).outcome();
    // The simulated GPU times kernels, but does not execute them.
    assert!(check(&outcome, "results").starts_with("warning The GPU's results are the same"));
    assert!(check(&outcome, "capture").starts_with("ok All 7,680 kernels"), "{outcome:?}");
    assert!(check(&outcome, "overhead").contains("untraced and"));
}
