//! Selecting while reading gives what selecting after reading does.

use std::path::Path;

use fastrand::Rng;
use rtl_analyze::{Analysis, Options, Selection};
use rtl_convert::Opened;
use rtl_model::Silent;

use crate::support::{Dialect, Rpd, Sandbox};

const MS: i64 = 1_000_000;
/// What the warning says is counted within the excerpt, and the warning itself.
const OWN_COLUMNS: [&str; 5] =
    ["steps.id", "steps.number", "ops.step_id", "typical_step.step_id", "health."];
/// These count markers that have no ops, as those seem to whose ops run long after the window.
const OF_EARLY_MARKERS: [&str; 2] = ["regions.calls", "regions.host_ns"];

/// About 20 s of steps on `gpus`, with a host that is `lead` ahead of them.
fn write_run(path: &Path, gpus: i64, lead: i64, random: &mut Rng) {
    let dialect = random.choice(Dialect::ALL).unwrap();
    let (mut rpd, is_one_process) = (Rpd::create(path, dialect), random.bool());
    let zero = random.i64(1..1 << 53);
    let mut launches = 0;
    for step in 0..40 {
        for gpu in 0..gpus {
            let process = if is_one_process { 0 } else { gpu };
            let mut host = zero + step * 500 * MS + gpu * 10 * MS;
            let mut device = host + lead;
            rpd.on(process, 0).push(if step % 7 == 0 { "prefill" } else { "decode" }, host);
            for layer in 0..3 {
                rpd.push(&format!("layer_{layer}"), host + 1);
                for name in ["gemm", "softmax", "add"] {
                    (host, launches) = (host + 10_000, launches + 1);
                    let call = (dialect != Dialect::Lite)
                        .then(|| rpd.call("hipLaunchKernel", host, host + 5000));
                    let shape =
                        "INSERT INTO rocpd_kernelapi VALUES (?, '', ?, 1, 1, 64, 1, 1, 0, 0, 0)";
                    call.map(|call| rpd.db.execute(shape, [call, launches]).unwrap());
                    let end = device + random.i64(MS..40 * MS);
                    rpd.on(gpu, random.i64(0..2)).op(name, "KernelExecution", call, device, end);
                    rpd.on(process, 0);
                    device = end + random.i64(-MS / 2..MS);
                }
                host += 10_000;
                rpd.pop(host);
            }
            rpd.pop(host + 1);
        }
    }
}

fn selection(gpus: i64, random: &mut Rng) -> Selection {
    let from = random.i64(0..18_000);
    let to =
        if random.bool() { format!("{}ms", from + random.i64(600..4000)) } else { "95%".into() };
    Selection {
        gpus: (0..gpus).filter(|_| random.u8(..3) == 0).collect(),
        from: (random.u8(..3) > 0).then(|| format!("{from}ms").parse().unwrap()),
        to: random.bool().then(|| to.parse().unwrap()),
        steps: (random.u8(..8) == 0).then(|| "5-".parse().unwrap()),
        marker: (random.u8(..8) == 0).then(|| "layer_1".into()),
        whole_ops: random.bool(),
        ..Selection::default()
    }
}

/// The columns in which the two differ, as `table.column`.
fn differences(one: &Analysis, other: &Analysis) -> Vec<String> {
    let of_table = |table: &'static rtl_analyze::Table| {
        let all = Vec::from_iter(0..table.columns.len());
        let [one, other] =
            [one, other].map(|it| table.read(it, &all, 0..table.row_count(it).unwrap()).unwrap());
        let differing = all.into_iter().filter(move |&at| one.column(at) != other.column(at));
        differing.map(|at| format!("{}.{}", table.name, table.columns[at].name))
    };
    rtl_analyze::tables().iter().flat_map(of_table).collect()
}

#[test]
fn every_table_is_as_if_the_whole_trace_had_been_read() {
    let (mut rows_read, mut rows_in_all) = ([0; 3], [0; 3]);
    let count = |sums: &mut [usize; 3], analysis: &Analysis| {
        let trace = analysis.trace();
        let rows = [trace.ops.id.len(), trace.calls.id.len(), trace.markers.id.len()];
        sums.iter_mut().zip(rows).for_each(|(sum, rows)| *sum += rows);
    };
    for seed in 0..16 {
        let (sandbox, mut random) = (Sandbox::new(), Rng::with_seed(seed));
        let paths = [sandbox.path("t.db")];
        let (gpus, lead) = (random.i64(2..=4), random.choice([MS, 3000 * MS]).unwrap());
        write_run(&paths[0], gpus, lead, &mut random);
        let read = |files: Opened| files.read(|| ()).ok().unwrap().trace;
        let whole = Analysis::new(read(Opened::new(&paths, &Silent)), Options::default());
        let selections = std::iter::repeat_with(|| selection(gpus, &mut random));
        for selection in selections.filter(Selection::narrows_reading).take(5) {
            let files = Opened::new(&paths, &Silent);
            let outline = files.narrow(|whole| selection.excerpt(whole)).unwrap().unwrap();
            let excerpt = Analysis::of_excerpt(read(files), Options::default(), outline);
            count(&mut rows_read, &excerpt);
            count(&mut rows_in_all, &whole);

            let (Ok(expected), found) = (whole.select(&selection), excerpt.select(&selection))
            else {
                assert!(excerpt.select(&selection).is_err(), "seed {seed}: {selection:?}");
                continue;
            };
            let found = found.unwrap();
            assert_eq!(found.selection(), expected.selection(), "seed {seed}");
            let mut unlike = differences(&found, &expected);
            let is_own = |column: &str| OWN_COLUMNS.iter().any(|own| column.starts_with(own));
            let is_beyond_reach =
                |column: &str| lead > 1000 * MS && OF_EARLY_MARKERS.contains(&column);
            unlike.retain(|column| !is_own(column) && !is_beyond_reach(column));
            assert!(unlike.is_empty(), "seed {seed}, {selection:?}: {unlike:?}");
            let codes = |it: &Analysis| Vec::from_iter(it.health().iter().map(|row| row.code));
            let mut new = codes(&found);
            new.retain(|code| !codes(&expected).contains(code));
            assert_eq!(new, ["selected_while_reading"], "seed {seed}, {selection:?}");
        }
    }
    for (read, all) in rows_read.into_iter().zip(rows_in_all) {
        assert!(read * 4 < all * 3, "{rows_read:?} of {rows_in_all:?}");
    }
}
