//! rocpd in the layouts of schemas 3, 4.0 and 4.1.

use rtl_model::{Launch, OpKind, Trace};
use rusqlite::Connection;

use crate::events::samples;
use crate::rocprof_files::{T, counters, ops};
use crate::rpd_files::{error_of, findings, read};

/// One process in the layout of schema 3. `@` is its suffix, `$` its pid, and `#T` the origin of time.
const PROCESS: &str = r#"
    CREATE TABLE rocpd_metadata@ (id INTEGER PRIMARY KEY, tag, value);
    INSERT INTO rocpd_metadata@ VALUES (1, 'schema_version', '3');
    CREATE TABLE rocpd_string@ (id INTEGER PRIMARY KEY, string);
    INSERT INTO rocpd_string@ VALUES (1, 'HIP_RUNTIME_API_EXT'), (2, 'MARKER_CORE_RANGE_API'),
        (3, 'KERNEL_DISPATCH'), (4, 'hipLaunchKernel'), (5, 'roctxThreadRangeA'),
        (6, 'MEMORY_COPY_HOST_TO_DEVICE');
    CREATE TABLE rocpd_info_node@ (id INTEGER PRIMARY KEY, hash, hostname);
    INSERT INTO rocpd_info_node@ VALUES (9, 1, 'node');
    CREATE TABLE rocpd_info_process@ (id INTEGER PRIMARY KEY, pid, command, environment);
    INSERT INTO rocpd_info_process@ VALUES (1, $, 'app --key SECRET', '{"TOKEN":"SECRET"}');
    CREATE TABLE rocpd_info_thread@ (id INTEGER PRIMARY KEY, tid);
    INSERT INTO rocpd_info_thread@ VALUES (1, $ + 100);
    CREATE TABLE rocpd_info_agent@ (id INTEGER PRIMARY KEY, nid, type, type_index, name, product_name, extdata);
    INSERT INTO rocpd_info_agent@ VALUES (0, 9, 'CPU', 0, 'EPYC', 'EPYC', '{}'),
        (3, 9, 'GPU', 1, 'gfx942', 'MI300X', '{"cu_count":304,"capability":{}}');
    CREATE TABLE rocpd_info_kernel_symbol@ (id INTEGER PRIMARY KEY, kernel_name, display_name, arch_vgpr_count);
    INSERT INTO rocpd_info_kernel_symbol@ VALUES (7, '_Z4gemmv.kd', 'gemm()', 24);
    CREATE TABLE rocpd_info_pmc@ (id INTEGER PRIMARY KEY, name, agent_id);
    INSERT INTO rocpd_info_pmc@ VALUES (1, 'SQ_WAVES', 3), (2, 'device_power', 3);
    CREATE TABLE rocpd_event@ (id INTEGER PRIMARY KEY, category_id, stack_id, correlation_id, extdata);
    INSERT INTO rocpd_event@ VALUES (1, 2, 1, 0, '{"message":"step \"1\""}'), (2, 1, 2, 0, '{}'),
        (3, 3, 2, 0, '{}'), (4, 3, 0, 0, '{}'), (5, 2, 3, 0, '{"message":"mark"}'), (6, 3, 0, 0, '{}');
    CREATE TABLE rocpd_arg@ (id INTEGER PRIMARY KEY, event_id, name, value);
    INSERT INTO rocpd_arg@ VALUES (1, 2, 'stream', '0'), (2, 2, 'sharedMemBytes', '64');
    CREATE TABLE rocpd_track@ (id INTEGER PRIMARY KEY, pid, tid, agent_id, queue_id, name_id);
    INSERT INTO rocpd_track@ VALUES (1, 1, 1, NULL, NULL, 2), (2, 1, 1, 3, 16, NULL);
    CREATE TABLE rocpd_sample@ (id INTEGER PRIMARY KEY, track_id, timestamp, event_id);
    INSERT INTO rocpd_sample@ VALUES (1, 1, #T + 90, 5), (2, 2, #T + 95, 6);
    CREATE TABLE rocpd_pmc_event@ (id INTEGER PRIMARY KEY, event_id, pmc_id, value REAL);
    INSERT INTO rocpd_pmc_event@ VALUES (1, 3, 1, 5), (2, 3, 1, 6), (3, 6, 2, 450);
    CREATE TABLE rocpd_region@ (id INTEGER PRIMARY KEY, pid, tid, start, "end", name_id, event_id);
    INSERT INTO rocpd_region@ VALUES (1, 1, 1, #T, #T + 50, 5, 1), (2, 1, 1, #T + 10, #T + 20, 4, 2);
    CREATE TABLE rocpd_memory_copy@ (id INTEGER PRIMARY KEY, pid, tid, start, "end", name_id,
        src_agent_id, dst_agent_id, size, event_id);
    INSERT INTO rocpd_memory_copy@ VALUES (1, 1, 1, #T + 900, #T + 933, 6, 0, 3, 5000000000, 4);
    CREATE TABLE rocpd_kernel_dispatch@ (id INTEGER PRIMARY KEY, pid, tid, agent_id, queue_id,
        kernel_id, dispatch_id, start, "end", grid_size_x, grid_size_y, grid_size_z, event_id);
    INSERT INTO rocpd_kernel_dispatch@ VALUES (1, 1, 1, 3, 16, 7, 1, #T + 100, #T + 801, 64, 2, 1, 3);"#;

/// Schema 4 moves an event's place to its track, and categories to a table of their own.
fn to_schema_4_1() -> String {
    let moved =
        [("region", 1), ("memory_copy", 2), ("kernel_dispatch", 2)].map(|(table, track)| {
            let table = format!("ALTER TABLE rocpd_{table}@");
            format!("{table} DROP pid; {table} DROP tid; {table} ADD track_id DEFAULT {track};")
        });
    moved.concat()
        + "ALTER TABLE rocpd_kernel_dispatch@ DROP agent_id; ALTER TABLE rocpd_kernel_dispatch@ DROP queue_id;
           CREATE TABLE rocpd_info_category@ (id INTEGER PRIMARY KEY, name);
           INSERT INTO rocpd_info_category@ SELECT id + 50, string FROM rocpd_string@ WHERE id <= 3;
           UPDATE rocpd_event@ SET category_id = category_id + 50;
           UPDATE rocpd_metadata@ SET value = '4.1.0';"
}

/// 4.0 also keeps its times in a table.
fn to_schema_4_0() -> String {
    let spans = ["region", "memory_copy", "kernel_dispatch"]
        .map(|table| [(table, "start"), (table, "end")]);
    let moved = spans.into_iter().flatten().chain([("sample", "timestamp")]).map(|(table, time)| {
        format!(
            "INSERT INTO rocpd_timestamp@ (value) SELECT \"{time}\" FROM rocpd_{table}@;
             UPDATE rocpd_{table}@ SET \"{time}\" = (SELECT id FROM rocpd_timestamp@ WHERE value = \"{time}\");
             ALTER TABLE rocpd_{table}@ RENAME \"{time}\" TO {time}_id;"
        )
    });
    to_schema_4_1()
        + "CREATE TABLE rocpd_timestamp@ (id INTEGER PRIMARY KEY, value);"
        + &moved.collect::<String>()
}

fn file_of(changes: &str, pids: &[i64]) -> tempfile::NamedTempFile {
    let file = tempfile::NamedTempFile::new().unwrap();
    let database = Connection::open(file.path()).unwrap();
    for (pid, delay) in pids.iter().zip(0..) {
        let script =
            format!("BEGIN; {PROCESS} {changes} COMMIT").replace('@', &format!("_0{pid}_ab"));
        let script = script.replace('$', &pid.to_string()).replace("#T", &(T + delay).to_string());
        database.execute_batch(&script).unwrap();
    }
    file
}

fn trace_of(changes: &str, pids: &[i64]) -> Trace {
    read(file_of(changes, pids).path())
}

#[test]
fn all_schemas_give_the_same_trace() {
    let message_as_name = r#"UPDATE rocpd_string@ SET string = 'step "1"' WHERE id = 5;
        UPDATE rocpd_event@ SET extdata = '{"message":"roctxThreadRangeA"}' WHERE id = 1;"#;
    for changes in [String::new(), to_schema_4_0(), to_schema_4_1() + message_as_name] {
        let trace = trace_of(&changes, &[5]);
        assert_eq!(ops(&trace), [("gemm()", 100, 701), ("MEMORY_COPY_HOST_TO_DEVICE", 900, 33)]);
        assert_eq!(
            (&trace.ops.kind[..], trace.ops.queue.get(0)),
            (&[OpKind::Kernel, OpKind::Copy][..], 16)
        );
        let launches = trace.launches().unwrap();
        assert_eq!(launches.get(0), Some(&Launch { grid: Some([64, 2, 1]), ..Launch::default() }));
        assert_eq!(launches.get(1).unwrap().bytes, Some(5_000_000_000));
        let (calls, markers) = (&trace.calls, &trace.markers);
        assert_eq!(
            [&calls.domain, &calls.name, &calls.args].map(|column| column.get(0).unwrap()),
            ["hip", "hipLaunchKernel", "stream=0, sharedMemBytes=64"]
        );
        assert_eq!(markers.name.values().collect::<Vec<_>>(), ["step \"1\"", "mark"]);
        assert_eq!((trace.ops.call[0].row(), trace.ops.marker[0].row()), (Some(0), Some(0)));
        assert_eq!(
            trace.thread_of(0).map(|thread| (thread.pid, thread.tid)),
            Some((Some(5), Some(105)))
        );
        assert_eq!(counters(&trace, 0), [("SQ_WAVES", 11.0), ("vgpr_count", 24.0)].into());
        assert_eq!(
            (&trace.samples.time[..], &trace.samples.value[..]),
            (&[T + 95][..], &[450.0][..])
        );
        let gpu = &trace.gpus[0];
        assert_eq!(
            (gpu.number, gpu.model.as_deref(), gpu.property("cu_count")),
            (1, Some("MI300X"), Some("304"))
        );
        assert_eq!(findings(&trace), []);
    }
}

#[test]
fn processes_of_one_file_share_the_gpu_but_not_their_ids() {
    let trace = trace_of("", &[5, 6]);
    assert_eq!((trace.gpus.len(), trace.gpus[0].pid), (1, None));
    assert_eq!([0, 1].map(|op| trace.thread_of(op).unwrap().pid), [Some(5), Some(6)]);
    assert_eq!([0, 1].map(|op| counters(&trace, op)["SQ_WAVES"]), [11.0; 2]);
    let hosts = trace_of("UPDATE rocpd_info_node@ SET hostname = 'node$';", &[5, 6]);
    assert_eq!(hosts.gpus.iter().map(|gpu| gpu.number).collect::<Vec<_>>(), [1, 1001]);
}

#[test]
fn the_environment_is_not_passed_on() {
    let trace = trace_of("", &[5]);
    let source = &trace.sources[0];
    assert!(source.own_tables.is_none());
    let all = format!(
        "{:?}",
        (&source.metadata, &trace.gpus, &trace.health, &trace.calls, &trace.markers)
    );
    assert!(all.contains("hipLaunchKernel") && !all.contains("SECRET"));
}

#[test]
fn broken_references_and_newer_schemas_are_reported() {
    let trace = trace_of(
        "DELETE FROM rocpd_info_kernel_symbol@; UPDATE rocpd_memory_copy@ SET start = NULL;",
        &[5],
    );
    assert_eq!(ops(&trace), [("(unnamed)", 100, 701)]);
    assert_eq!(findings(&trace), [("unusable_row", 1), ("dangling_string_id", 1)]);
    let newer = file_of("UPDATE rocpd_metadata@ SET value = '5.0';", &[5]);
    assert!(error_of(newer.path()).contains("schema 5"));
}

#[test]
fn a_renamed_kernel_has_the_name_that_the_other_formats_give_it() {
    let renamed = "INSERT INTO rocpd_string@ VALUES (7, 'halo');
        ALTER TABLE rocpd_kernel_dispatch@ ADD region_name_id DEFAULT 7;";
    assert_eq!(ops(&trace_of(renamed, &[5]))[0].0, "halo");
    assert_eq!(ops(&trace_of(&renamed.replace("halo", ""), &[5]))[0].0, "gemm()");
}

#[test]
fn streamed_counters_are_samples_and_not_part_of_the_dispatchs_count() {
    let streamed = "ALTER TABLE rocpd_pmc_event@ ADD sample_id;
        INSERT INTO rocpd_sample@ VALUES (3, 1, #T + 200, 3), (4, 1, #T + 300, 3);
        INSERT INTO rocpd_pmc_event@ VALUES (4, 3, 1, 10, 3), (5, 3, 1, 20, 3), (6, 3, 1, 40, 4);";
    let trace = trace_of(streamed, &[5]);
    assert_eq!(counters(&trace, 0)["SQ_WAVES"], 11.0);
    let expected = [(Some(1), "SQ_WAVES", T + 200, 30.0), (Some(1), "SQ_WAVES", T + 300, 40.0)];
    assert_eq!(samples(&trace)[1..], expected);
}

#[test]
fn the_hosts_samples_are_read_and_other_records_are_counted() {
    let changes = "UPDATE rocpd_info_pmc@ SET agent_id = 0;
        INSERT INTO rocpd_pmc_event@ VALUES (4, 2, 1, 9);
        CREATE TABLE rocpd_memory_allocate@ AS SELECT 1 AS id UNION SELECT 2;";
    let trace = trace_of(changes, &[5]);
    assert_eq!(samples(&trace), [(None, "device_power", T + 95, 450.0)]);
    assert_eq!(findings(&trace), [("events_ignored", 3)]);
}

#[test]
fn containers_of_one_host_may_give_different_gpus_one_ordinal() {
    let address =
        r#"UPDATE rocpd_info_agent@ SET extdata = '{"domain":0,"location_id":$,"node_id":$}';"#;
    assert_eq!(trace_of(address, &[5, 6]).gpus.len(), 2);
}
