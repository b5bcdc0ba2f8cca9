use crate::tables::table;

table! {
    /// One row per run, oldest first.
    pub struct HistoryRun in "runs" {
        /// Its place, from 1.
        number: i64,
        /// Its name in the store.
        run: String,
        /// In UTC.
        time: String,
        /// As `key=value`, joined by commas.
        labels: Option<String>,
        /// Why it has no points: it has no ops, or part of its trace is lost.
        left_out: Option<String>,
    }
}

table! {
    /// One row per thing that is followed across the runs.
    pub struct HistorySeries in "series" {
        /// `step` (a phase's median period), `kernel` (mean duration) or `busy` (all GPUs' busy
        /// time, where no run has steps).
        kind: &'static str,
        /// The phase, or the kernel's name as recorded.
        name: String,
        /// For people.
        title: String,
        /// A kernel's largest share of any run's time.
        percent: Option<f64>,
        /// Its first level.
        first_ns: f64,
        /// Its last level.
        last_ns: f64,
        /// From the one to the other.
        change_percent: f64,
        /// Its rows in `changes`.
        changes: i64,
    }
}

table! {
    /// One row per series and run in which it was measured.
    pub struct HistoryPoint in "points" {
        /// As in `series`.
        kind: &'static str,
        /// As in `series`.
        name: String,
        /// As in `runs`.
        number: i64,
        /// As in `runs`.
        run: String,
        /// What was measured.
        value_ns: f64,
        /// The median between the changes around it; NULL for an outlier.
        level_ns: Option<f64>,
    }
}

table! {
    /// One row per series and run at which it changed, latest first.
    pub struct HistoryChange in "changes" {
        /// As in `series`.
        kind: &'static str,
        /// As in `series`.
        name: String,
        /// As in `series`.
        title: String,
        /// `slower`, `faster`, `appeared`, `vanished`, or `less work` where busy time fell along
        /// with the number of ops.
        change: &'static str,
        /// As in `runs`.
        number: i64,
        /// The first run after the change.
        run: String,
        /// The last run before it.
        previous_run: String,
        /// The labels that differ between the two, such as `commit 4f2a → 9c1e`.
        labels: Option<String>,
        /// The level before.
        before_ns: Option<f64>,
        /// The level after.
        after_ns: Option<f64>,
        /// From the one to the other.
        change_percent: Option<f64>,
        /// False while only the latest run shows it, which may be an outlier.
        confirmed: bool,
    }
}
