/// Hears how long work is going. Libraries report here; only the command line prints.
pub trait Progress: Sync {
    /// Starts a stage, such as "Reading", of `total` units.
    fn begin(&self, stage: &str, total: u64);
    /// May be called from any thread.
    fn advance(&self, units: u64);
}

/// Progress that nobody watches.
pub struct Silent;

impl Progress for Silent {
    fn begin(&self, _stage: &str, _total: u64) {}
    fn advance(&self, _units: u64) {}
}
