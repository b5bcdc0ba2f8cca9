//! Damaged files hold times and counts that no run has. Sums of them must not overflow.

use fastrand::Rng;
use rtl_analyze::{Analysis, Change, Diff, DiffOptions, Options, Selection, tables};
use rtl_model::{Link, SampleRow, Trace};

use crate::support::Recording;

/// The furthest that the model lets a time be from zero.
const FAR: i64 = i64::MAX / 2;
const KERNELS: [&str; 7] = [
    "embedding_kernel",
    "Cijk_Ailk_Bljk",
    "paged_attention_decode",
    "ncclDevKernel_AllReduce",
    "rms_norm",
    "CopyDeviceToHost",
    "argmax",
];
const CALLS: [&str; 4] =
    ["hipLaunchKernel", "hipLaunchKernel", "hipGraphLaunch", "hipDeviceSynchronize"];

/// Steps of a model on a few GPUs, whose clocks jump or crawl and whose spans sometimes never end.
fn damaged_run(rng: &mut Rng) -> Option<Analysis> {
    let mut recording = Recording::new();
    let (steps, rarity) = (rng.i64(1..14), 1 << rng.u32(1..8));
    let ticks = steps * 24;
    let [has_markers, has_calls] = [rng.bool(), rng.bool()];
    for gpu in 0..rng.i32(1..5) {
        let (first, tick) =
            *rng.choice(&[(-FAR, FAR / ticks * 2), (1, FAR / ticks), (1, 9000), (-FAR, 9000)])?;
        let jump = if first < 0 && tick == 9000 { rng.i64(0..ticks) } else { ticks };
        let time = |at: i64| if at < jump { first + tick * at } else { FAR - 9000 * (ticks - at) };
        let spoil = |rng: &mut Rng, usual, far| if rng.u32(..rarity) == 0 { far } else { usual };
        for at in (0..ticks).step_by(24) {
            let count = rng.choice([1, 4, 4, i64::MAX / 2, i64::MAX])?;
            let label = match rng.u8(..8) {
                0 => "warmup".into(),
                1 | 2 => format!("step[EXTEND bs={count} toks={count}]"),
                _ => format!("step[DECODE bs={count}]"),
            };
            if has_markers {
                let span = (spoil(rng, time(at), -FAR), spoil(rng, time(at + 23), FAR));
                recording.on(gpu, 0).marker(&label, span.0, span.1);
            }
            for (at, name) in (at..).step_by(3).zip(KERNELS) {
                let span = (spoil(rng, time(at), -FAR), spoil(rng, time(at + 1), FAR));
                let launcher = recording.on(gpu, rng.i64(0..2));
                let call = if has_calls {
                    launcher.call(rng.choice(CALLS)?, span.0, span.1)
                } else {
                    Link::NONE
                };
                let far = rng.choice([-FAR, FAR - tick])?;
                let start = spoil(rng, time(at + 1), far);
                let usual = rng.choice([0, 5000, 5000, 5000, tick / 4])?;
                let longest = if rng.u8(..20) == 0 { FAR - start } else { usual };
                recording.op(name, call, start, (start + spoil(rng, usual, longest)).min(FAR));
            }
        }
        let metric = recording.part.text.intern("power");
        let samples = [i64::MIN, first, i64::MAX].map(|time| SampleRow {
            gpu,
            metric,
            time,
            value: f64::MAX,
        });
        recording.part.samples.extend(samples);
    }
    Some(Analysis::new(Trace::assemble(vec![recording.part]).ok()?, Options::default()))
}

fn compute_all(analysis: &Analysis) {
    for factor in ["0.001", "inf"] {
        let speedups = vec![format!(".={factor}").parse().unwrap()];
        let balance_ranks = analysis.communication().iter().any(|it| it.collectives > 0);
        let change =
            Change { speedups, balance_ranks, free_host: factor == "inf", ..Change::default() };
        assert!(analysis.what_if(&change).iter().all(|it| it.run.after_ns >= 0));
    }
    for table in tables() {
        let rows = table.row_count(analysis).unwrap();
        table.read(analysis, &Vec::from_iter(0..table.columns.len()), 0..rows.min(8)).unwrap();
    }
}

#[test]
fn no_table_overflows() {
    let mut analysed = 0;
    for seed in 0..400 {
        let mut rng = Rng::with_seed(seed);
        let Some(analysis) = damaged_run(&mut rng) else { continue };
        analysed += 1;
        compute_all(&analysis);
        assert!(analysis.gpu_time().iter().all(|time| time.busy_ns + time.idle_ns == time.span_ns));
        let selection = Selection { steps: "2-5".parse().ok(), ..Selection::default() };
        analysis.select(&selection).iter().for_each(compute_all);
        Diff::of(
            &analysis,
            damaged_run(&mut rng).as_ref().unwrap_or(&analysis),
            &DiffOptions::default(),
        );
    }
    assert!(analysed > 50, "{analysed}");
}
