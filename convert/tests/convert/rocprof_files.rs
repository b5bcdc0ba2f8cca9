//! Small files of AMD's profilers for the tests to read, and views of what was read.

use std::collections::BTreeMap;
use std::fs;
use std::path::PathBuf;

use rtl_model::{Severity, Trace};
use tempfile::TempDir;

/// Too large for a float to hold to the nanosecond.
pub(crate) const T: i64 = 13_386_742_234_691_001;
pub(crate) const GEMM: &str = "void gemm<float, 4>(float*, \u{b5}::\u{1d465})";

/// Out of order, as rocprofv3 writes them: `fill` and two of [`GEMM`], launched by calls 7, 8 and 9.
pub(crate) fn kernel_trace(pid: i64, origin: i64) -> String {
    let row = |dispatch: i64, name, start: i64, duration: i64| {
        let (call, start, end) = (dispatch + 6, origin + start, origin + start + duration);
        format!(
            "\"KERNEL_DISPATCH\",\"Agent 2\",1,{pid},{dispatch},\"{name}\",{call},{start},{end},\
             512,0,24,4,32,64,2,1,1024,8,1\n"
        )
    };
    "\"Kind\",\"Agent_Id\",\"Queue_Id\",\"Thread_Id\",\"Dispatch_Id\",\"Kernel_Name\",\
     \"Correlation_Id\",\"Start_Timestamp\",\"End_Timestamp\",\"LDS_Block_Size\",\"Scratch_Size\",\
     \"VGPR_Count\",\"Accum_VGPR_Count\",\"SGPR_Count\",\"Workgroup_Size_X\",\"Workgroup_Size_Y\",\
     \"Workgroup_Size_Z\",\"Grid_Size_X\",\"Grid_Size_Y\",\"Grid_Size_Z\"\n"
        .to_owned()
        + &row(2, GEMM, 2000, 703)
        + &row(1, "fill", 1000, 51)
        + &row(3, GEMM, 3000, 905)
}

/// `rows` has a domain, a name, a correlation id, a start and an end.
pub(crate) fn api_trace(pid: i64, origin: i64, rows: &[(&str, &str, i64, i64, i64)]) -> String {
    let rows = rows.iter().map(|(domain, name, id, start, end)| {
        format!("\"{domain}\",\"{name}\",{pid},{pid},{id},{},{}\n", origin + start, origin + end)
    });
    "Domain,Function,Process_Id,Thread_Id,Correlation_Id,Start_Timestamp,End_Timestamp\n".to_owned()
        + &rows.collect::<String>()
}

pub(crate) fn launches(pid: i64, origin: i64) -> String {
    let launch = |id: i64| ("HIP_RUNTIME_API_EXT", "hipLaunchKernel", id, 100 * id, 100 * id + 13);
    api_trace(pid, origin, &[7, 8, 9].map(launch))
}

/// `rows` has a dispatch, its kernel, a counter and its value.
pub(crate) fn counter_collection(pid: i64, origin: i64, rows: &[(i64, &str, &str, f64)]) -> String {
    let rows = rows.iter().map(|(dispatch, kernel, name, value)| {
        let start = origin + 1000 * dispatch;
        let end = start + 77;
        format!(
            "{dispatch},\"Agent 2\",{pid},{pid},8192,\"{kernel}\",128,512,0,24,4,32,{name},{value:e},\
             {start},{end}\n"
        )
    });
    "Dispatch_Id,Agent_Id,Process_Id,Thread_Id,Grid_Size,Kernel_Name,Workgroup_Size,LDS_Block_Size,\
     Scratch_Size,VGPR_Count,Accum_VGPR_Count,SGPR_Count,Counter_Name,Counter_Value,\
     Start_Timestamp,End_Timestamp\n"
        .to_owned()
        + &rows.collect::<String>()
}

pub(crate) const AGENT_INFO: &str = "\
    Node_Id,Logical_Node_Id,Agent_Type,Simd_Count,Lds_Size_In_Kb,Num_Xcc,Cu_Count,Location_Id,\
    Domain,Hive_Id,Name,Product_Name\n\
    0,0,CPU,0,0,1,64,0,0,0,EPYC,EPYC\n\
    2,2,GPU,1216,64,8,304,3072,0,0,gfx942,AMD Instinct MI300X\n";

pub(crate) const STATS: &str = "Name,Calls,TotalDurationNs,AverageNs\nfill,1,51,51.0\n";

pub(crate) fn folder_of(files: &[(&str, impl AsRef<[u8]>)]) -> TempDir {
    let folder = tempfile::tempdir().unwrap();
    for (name, content) in files {
        let path = folder.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, content).unwrap();
    }
    folder
}

pub(crate) fn trace_of(files: &[(&str, impl AsRef<[u8]>)]) -> Trace {
    crate::rpd_files::read(folder_of(files).path())
}

/// Each op's name, start after [`T`], and duration.
pub(crate) fn ops(trace: &Trace) -> Vec<(&str, i64, i64)> {
    let ops = &trace.ops;
    ops.rows().map(|op| (ops.name.get(op).unwrap(), ops.start[op] - T, ops.duration(op))).collect()
}

/// What [`kernel_trace`] holds at origin [`T`].
pub(crate) const OPS: [(&str, i64, i64); 3] =
    [("fill", 1000, 51), (GEMM, 2000, 703), (GEMM, 3000, 905)];

pub(crate) fn counters(trace: &Trace, op: usize) -> BTreeMap<&str, f64> {
    let all = &trace.counters;
    let rows = (0..all.op_id.len()).filter(|&row| all.op_id[row] == trace.ops.id.get(op));
    let pairs: Vec<_> = rows.map(|row| (all.name.get(row).unwrap(), all.value[row])).collect();
    let counters: BTreeMap<_, _> = pairs.iter().copied().collect();
    assert_eq!(counters.len(), pairs.len(), "a counter is there twice: {pairs:?}");
    counters
}

/// The codes of the warnings and errors.
pub(crate) fn troubles(trace: &Trace) -> Vec<&str> {
    let findings = trace.health.entries().iter();
    findings
        .filter(|finding| finding.severity > Severity::Info)
        .map(|finding| finding.code)
        .collect()
}

pub(crate) fn detail<'trace>(trace: &'trace Trace, code: &str) -> &'trace str {
    let finding = trace.health.entries().iter().find(|finding| finding.code == code);
    &finding.unwrap_or_else(|| panic!("no {code} in {:?}", trace.health)).detail
}

pub(crate) fn shared(name: &str) -> Option<PathBuf> {
    let path = crate::skip::real_traces().join(name);
    if !path.exists() {
        crate::skip::skipped(&format!("there is no ../shared/traces/{name}"));
    }
    path.exists().then_some(path)
}
