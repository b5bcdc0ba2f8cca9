use std::fs;
use std::path::PathBuf;

use serde_json::json;

use super::support::*;
use crate::support::Sandbox;

/// The files of a GPU at the address of the simulator's first: an MI300X, which has no edge sensor.
pub(super) fn build_sysfs(sandbox: &Sandbox) -> PathBuf {
    let driver = sandbox.path(".root/sys/bus/pci/drivers/amdgpu");
    let device = driver.join("0000:c1:00.0");
    for (file, content) in [
        ("gpu_busy_percent", "97"),
        ("mem_busy_percent", "0"),
        ("mem_info_vram_used", "150000000000"),
        ("mem_info_vram_total", "206141652992"),
        ("pp_dpm_sclk", "S: 132Mhz *\n0: 500Mhz \n1: 2100Mhz "),
        ("current_link_speed", "32.0 GT/s PCIe"),
        ("current_link_width", "16"),
        ("pcie_replay_count", "3"),
        ("unique_id", "8a3f0c"),
        ("product_name", "AMD Instinct MI300X OAM"),
        ("ras/umc_err_count", "ue: 1\nce: 10"),
        ("ras/aca_umc", "ue: 1\nce: 10\nde: 0"),
        ("ras/aca_gfx", "ue: 0\nce: 2\nde: 0"),
        ("ras/features", "feature mask: 0x3fff"),
        ("hwmon/hwmon4/temp2_label", "junction"),
        ("hwmon/hwmon4/temp2_input", "71500"),
        ("hwmon/hwmon4/temp3_label", "mem"),
        ("hwmon/hwmon4/temp3_input", "58000"),
        ("hwmon/hwmon4/power1_input", "612250000"),
        ("hwmon/hwmon4/power1_cap", "750000000"),
        ("hwmon/hwmon4/freq1_input", "1987000000"),
        ("hwmon/hwmon4/freq2_input", ""),
    ] {
        put(device.join(file), &format!("{content}\n"));
    }
    // An older card, which the workload does not use.
    put(driver.join("0000:c2:00.0/hwmon/hwmon5/temp1_input"), "40000\n");
    put(driver.join("0000:c2:00.0/hwmon/hwmon5/power1_average"), "35000000\n");
    put(driver.join("0000:c2:00.0/current_link_speed"), "Unknown\n");
    put(driver.join("bind"), "");
    device
}

#[test]
fn samples_have_the_units_of_their_names_and_the_clock_of_the_ops() {
    let sandbox = Sandbox::new();
    let device = build_sysfs(&sandbox);
    let mut run = trace(&sandbox, "", "fill:1 meet fill:1").simulated(&sandbox).start();
    run.meet();
    fs::write(device.join("gpu_busy_percent"), "23\n").unwrap();
    let journal = sandbox.path(&recordings(&sandbox)[0]).join("journal");
    eventually(|| fs::read_to_string(&journal).unwrap().contains("\t23\n").then_some(()));
    run.finish().success();

    let query = "SELECT gpu, metric, max(value) FROM samples GROUP BY 1, 2 ORDER BY 1, 2";
    let expected = json!([
        [0, "gpu_clock_sm_megahertz", 1987.0],
        [0, "gpu_ecc_errors_corrected_aggregate", 12.0],
        [0, "gpu_ecc_errors_uncorrected_aggregate", 1.0],
        [0, "gpu_max_clock_sm_megahertz", 2100.0],
        [0, "gpu_memory_temperature_celsius", 58.0],
        [0, "gpu_memory_total_bytes", 206141652992.0],
        [0, "gpu_memory_used_bytes", 150000000000.0],
        [0, "gpu_memory_utilization_percent", 0.0],
        [0, "gpu_pcie_link_generation", 5.0],
        [0, "gpu_pcie_link_width", 16.0],
        [0, "gpu_pcie_replay_counter", 3.0],
        [0, "gpu_power_management_limit_watts", 750.0],
        [0, "gpu_power_usage_watts", 612.25],
        [0, "gpu_temperature_celsius", 71.5],
        [0, "gpu_utilization_percent", 97.0],
    ]);
    assert_eq!(sandbox.query(&["trace.db"], query), expected);
    let between = "SELECT count(*) > 0 FROM rocpd_monitor WHERE value + 0 = 23
        AND monitorType = 'gpu_utilization_percent'
        AND start BETWEEN (SELECT min(end) FROM rocpd_op) AND (SELECT max(start) FROM rocpd_op)";
    assert_eq!(sqlite(&sandbox, "trace.db", between), json!([[1]]));
}
