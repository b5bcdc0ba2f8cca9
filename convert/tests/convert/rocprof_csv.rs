//! The profilers' CSV files: what joins, and what stays apart.

use rtl_model::{Launch, OpKind, Trace};

use crate::rocprof_files::*;
use crate::rpd_files::{findings, read};

fn call_pids(trace: &Trace) -> Vec<Option<i64>> {
    trace.ops.rows().map(|op| trace.thread_of(op).and_then(|thread| thread.pid)).collect()
}

#[test]
fn the_files_of_a_process_are_joined() {
    let markers = api_trace(5, T, &[("MARKER_CORE_RANGE_API", "say \"a, b\"", 1, 750, 950)]);
    let copies = format!(
        "Kind,Direction,Source_Agent_Id,Destination_Agent_Id,Correlation_Id,Start_Timestamp,End_Timestamp\n\
         MEMORY_COPY,MEMORY_COPY_HOST_TO_DEVICE,0,2,7,{},{}\n\
         MEMORY_COPY,MEMORY_COPY_DEVICE_TO_HOST,2,0,0,{},{}\n\
         MEMORY_COPY,MEMORY_COPY_HOST_TO_HOST,0,0,0,{T},{T}\n",
        T + 800,
        T + 900,
        T + 5000,
        T + 5100
    );
    let trace = trace_of(&[
        ("5_kernel_trace.csv", kernel_trace(5, T)),
        ("5_hip_api_trace.csv", launches(5, T)),
        ("5_marker_api_trace.csv", markers),
        ("5_memory_copy_trace.csv", copies),
        ("5_agent_info.csv", AGENT_INFO.into()),
        ("5_kernel_stats.csv", STATS.into()),
    ]);
    assert_eq!(ops(&trace)[1..4], OPS);
    assert_eq!([trace.ops.kind[0], trace.ops.kind[4]], [OpKind::Copy; 2]);
    assert_eq!(Vec::from_iter(trace.ops.id.iter()), [4, 1, 2, 3, 5]);
    assert_eq!(call_pids(&trace), [Some(5), Some(5), Some(5), Some(5), None]);
    let marked: Vec<_> = trace.ops.marker.iter().map(|marker| marker.is_some()).collect();
    assert_eq!(marked, [false, false, true, true, false]);
    assert_eq!(trace.calls.domain.get(0), Some("hip"));
    let shape = Launch { grid: Some([1024, 8, 1]), workgroup: Some([64, 2, 1]), bytes: None };
    assert_eq!(trace.launches().unwrap().get(1), Some(&shape));
    let [gpu] = &trace.gpus[..] else { panic!("{:?}", trace.gpus) };
    assert_eq!((gpu.number, gpu.arch.as_deref(), gpu.pid), (2, Some("gfx942"), Some(5)));
    let properties = ["cu_count", "xcd_count", "lds_bytes"].map(|key| gpu.property(key).unwrap());
    assert_eq!(properties, ["304", "8", "65536"]);
    assert_eq!(findings(&trace), [("copy_without_gpu", 1), ("file_passed_over", 1)]);
    assert!(detail(&trace, "file_passed_over").contains("5_kernel_stats.csv"));
}

#[test]
fn without_calls_a_kernel_has_its_markers_id() {
    let markers = [("MARKER_CORE_API", "outer", 1, 0, 900), ("MARKER_CORE_API", "step", 8, 10, 20)];
    let trace = trace_of(&[("a.csv", kernel_trace(5, T)), ("b.txt", api_trace(5, T, &markers))]);
    let marker = |op: usize| trace.markers.name.get(trace.ops.marker[op].row()?);
    assert_eq!([0, 1, 2].map(marker), [None, Some("step"), None]);
}

#[test]
fn processes_share_a_gpu_and_runs_do_not() {
    let hour = 3_600_000_000_000;
    let files = [(5, T), (6, T + 7), (7, T + hour)].map(|(pid, origin)| {
        [
            (format!("host/{pid}_kernel_trace.csv"), kernel_trace(pid, origin)),
            (format!("host/{pid}_hip_api_trace.csv"), launches(pid, origin)),
            (format!("host/{pid}_agent_info.csv"), AGENT_INFO.into()),
        ]
    });
    let files: Vec<_> = files.iter().flatten().map(|(name, text)| (name.as_str(), text)).collect();
    let trace = trace_of(&files);
    assert_eq!(trace.gpus.iter().map(|gpu| gpu.ops.len()).collect::<Vec<_>>(), [6, 3]);
    assert_eq!(call_pids(&trace), [5, 6, 5, 6, 5, 6, 7, 7, 7].map(Some));
    assert!(findings(&trace).contains(&("several_runs", 2)));
}

#[test]
fn what_an_earlier_run_left_under_the_prefix_is_not_linked() {
    let earlier = launches(4, T - 9_000_000_000);
    let trace =
        trace_of(&[("o_kernel_trace.csv", kernel_trace(5, T)), ("o_hip_api_trace.csv", earlier)]);
    assert_eq!(call_pids(&trace), [None; 3]);
}

#[test]
fn converted_files_keep_their_processes_apart() {
    let with_guids = |table: fn(i64, i64) -> String| {
        let (first, second) = (table(5, T), table(6, T + 7));
        let rows = |guid, text: &str| {
            text.lines().skip(1).map(|row| format!("{guid},{row}\n")).collect::<String>()
        };
        let header = first.lines().next().unwrap().replace("LDS", "Lds");
        format!("Guid,{header}\n{}{}", rows("a", &first), rows("b", &second))
    };
    let trace = trace_of(&[
        ("out_kernel_trace.csv", with_guids(kernel_trace)),
        ("out_regions_trace.csv", with_guids(launches)),
    ]);
    assert_eq!(call_pids(&trace), [5, 6, 5, 6, 5, 6].map(Some));
    assert_eq!(trace.ops.id.iter().collect::<std::collections::BTreeSet<_>>().len(), 6);
}

#[test]
fn a_file_named_alone_gets_the_description_beside_it() {
    let folder = folder_of(&[
        ("x_kernel_trace.csv", kernel_trace(5, T)),
        ("x_agent_info.csv", AGENT_INFO.into()),
    ]);
    let trace = read(&folder.path().join("x_kernel_trace.csv"));
    assert_eq!(trace.gpus[0].model.as_deref(), Some("AMD Instinct MI300X"));
}

#[test]
fn rocprofv2s_activity_joins_its_calls() {
    let activity = "Domain,Operation,Kernel_Name,Start_Timestamp,Stop_Timestamp,Correlation_ID\n\n\
        HIP_OPS_DOMAIN,KernelExecution,gemm,200,300,1\nHIP_OPS_DOMAIN,CopyDeviceToHost,,400,450,2\n";
    let calls = "Domain,Function,Start_Timestamp,End_Timestamp,Correlation_ID\n\n\
        HIP_API_DOMAIN,hipLaunchKernel,100,150,1\nHIP_API_DOMAIN,hipMemcpy,160,460,2\n";
    let trace = trace_of(&[("hcc_ops_trace.csv", activity), ("hip_api_trace.csv", calls)]);
    assert_eq!(trace.ops.kind, [OpKind::Kernel, OpKind::Copy]);
    assert_eq!(
        trace.ops.call.iter().map(|call| call.row()).collect::<Vec<_>>(),
        [Some(0), Some(1)]
    );
    assert_eq!(findings(&trace), [("gpu_assumed", 2)]);
}

#[test]
fn counters_join_the_kernel_trace_and_instances_are_summed() {
    let rows = [
        (2, GEMM, "SQ_WAVES", 3.0),
        (2, GEMM, "SQ_WAVES", 4.0),
        (2, GEMM, "GRBM_GUI_ACTIVE", 10.0),
        (2, GEMM, "GRBM_GUI_ACTIVE", 12.0),
        (2, GEMM, "TCC_STALL_max", 6.0),
        (2, GEMM, "TCC_STALL_max", 5.0),
    ];
    let trace = trace_of(&[
        ("5_counter_collection.csv", counter_collection(5, T, &rows)),
        ("5_kernel_trace.csv", kernel_trace(5, T)),
    ]);
    assert_eq!(ops(&trace), OPS);
    let expected = [
        ("GRBM_GUI_ACTIVE", 22.0),
        ("GRBM_GUI_ACTIVE_max", 12.0),
        ("SQ_WAVES", 7.0),
        ("TCC_STALL_max", 6.0),
        ("accum_vgpr_count", 4.0),
        ("lds_bytes", 512.0),
        ("scratch_bytes", 0.0),
        ("sgpr_count", 32.0),
        ("vgpr_count", 24.0),
    ];
    assert_eq!(counters(&trace, 1), expected.into());
    assert!(counters(&trace, 0).is_empty());
}

#[test]
fn passes_join_by_kernel_and_order() {
    let first = [(1, "a", "X", 1.0), (2, "b", "X", 2.0), (3, "a", "X", 3.0)];
    let second =
        [(1, "b", "Y", 20.0), (2, "a", "Y", 10.0), (2, "a", "X", 9.0), (3, "a", "Y", 30.0)];
    let later = T + 5_000_000_000;
    for [one, two] in [
        ["pmc_1/h/5_counter_collection.csv", "pmc_2/h/6_counter_collection.csv"],
        ["x.csv", "y.csv"],
    ] {
        let trace = trace_of(&[
            (one, counter_collection(5, T, &first)),
            (two, counter_collection(6, later, &second)),
        ]);
        assert_eq!(ops(&trace), [("a", 1000, 77), ("b", 2000, 77), ("a", 3000, 77)]);
        let both = [0, 1, 2].map(|op| counters(&trace, op)).map(|of| (of["X"], of["Y"]));
        assert_eq!(both, [(1.0, 10.0), (2.0, 20.0), (3.0, 30.0)]);
        assert_eq!(findings(&trace), [("passes_joined", 1)]);
    }
}

#[test]
fn ranks_and_other_programs_are_not_passes() {
    let run = |pid: i64, kernel, counter| {
        counter_collection(pid, T + 11 * pid, &[(1, kernel, counter, 1.0)])
    };
    let apart = trace_of(&[
        ("a.csv", run(1, "k", "X")),
        ("b.csv", run(2, "k", "X")),
        ("c.csv", run(3, "other", "Y")),
    ]);
    assert_eq!(apart.ops.id.len(), 3);
    let ranks = trace_of(&[
        ("pmc_1/1_counter_collection.csv", run(1, "k", "X")),
        ("pmc_1/2_counter_collection.csv", run(2, "k", "X")),
        ("pmc_2/3_counter_collection.csv", run(3, "k", "Y")),
        ("pmc_2/4_counter_collection.csv", run(4, "k", "Y")),
    ]);
    assert_eq!(ranks.ops.rows().map(|op| counters(&ranks, op).len()).collect::<Vec<_>>(), [7, 7]);
}

#[test]
fn passes_that_differ_say_so() {
    let trace = trace_of(&[
        ("pmc_1/a.csv", counter_collection(5, T, &[(1, "k", "X", 1.0)])),
        ("pmc_2/a.csv", counter_collection(6, T + 9, &[(1, "k", "Y", 2.0), (2, "k", "Y", 3.0)])),
    ]);
    assert_eq!((counters(&trace, 0)["Y"], counters(&trace, 1).get("X")), (2.0, None));
    assert_eq!(troubles(&trace), ["passes_differ"]);
}

#[test]
fn a_wide_table_keeps_its_counters_whatever_other_columns_it_has() {
    for (columns, cells) in
        [("Dispatch_ID,GPU_ID", "0,2"), ("GPU_ID", "2"), ("Agent_Id,Grid_Size_X", "2,64")]
    {
        let table = format!(
            "{columns},Kernel_Name,Start_Timestamp,End_Timestamp,SQ_WAVES,VALUBusy\n{cells},k,1,5,7,12.5\n"
        );
        let trace = trace_of(&[("pmc_perf.csv", &table)]);
        assert_eq!(
            counters(&trace, 0),
            [("SQ_WAVES", 7.0), ("VALUBusy", 12.5)].into(),
            "{columns}"
        );
    }
}

#[test]
fn a_wide_table_without_times_still_gives_ops() {
    let table = "Index,KernelName,gpu-id,pid,grd,wgr,lds,arch_vgpr,sig,TCC_HIT[0],TCC_HIT[1],VALUBusy\n\
        0,\"k(int, int)\",3,9,4096,256,0,8,0x0,5,6,12.5\n";
    let trace = trace_of(&[("results.csv", table)]);
    assert_eq!((trace.gpus[0].number, trace.ops.duration(0)), (3, 0));
    let expected = [("TCC_HIT", 11.0), ("VALUBusy", 12.5), ("lds_bytes", 0.0), ("vgpr_count", 8.0)];
    assert_eq!(counters(&trace, 0), expected.into());
    assert_eq!(troubles(&trace), ["no_timestamps"]);
}

#[test]
fn a_rocprof_compute_folder_is_one_set_of_dispatches() {
    let table = |columns: &str, cells: &str, start: i64| {
        format!(
            "Dispatch_ID,GPU_ID,Grid_Size,Kernel_Name,Start_Timestamp,End_Timestamp,{columns}\n\
             0,1,64,k,{start}.4,{}.6,{cells}\n",
            start + 10
        )
    };
    let trace = trace_of(&[
        ("SQ_LEVEL_WAVES.csv", table("SQ_WAVES,SQ_ACCUM_PREV_HIRES", "9,70", T + 500)),
        ("pmc_perf.csv", table("SQ_WAVES,Wave_Size_1,XCC_Index_5", "1,64,0", T)),
        ("sysinfo.csv", "workload_name,command,gpu_arch,cu_per_gpu,simd_per_cu,max_sclk\nw,secret,gfx90a,104,4,0\n".into()),
        ("roofline.csv", "device,HBMBw\n0,1.5\n1,2.5\n".into()),
    ]);
    assert_eq!(ops(&trace), [("k", 0, 11)]);
    assert_eq!(counters(&trace, 0), [("SQ_LEVEL_WAVES_ACCUM", 70.0), ("SQ_WAVES", 1.0)].into());
    let properties = trace.gpus[0].properties.iter().map(|(key, value)| format!("{key}={value}"));
    assert_eq!(
        properties.collect::<Vec<_>>(),
        ["cu_count=104", "simd_per_cu=4", "simd_count=416", "roofline.HBMBw=2.5"]
    );
}
