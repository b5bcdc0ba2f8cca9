//! The environment variables that `librtl.so` reads.

/// The folder in which each process makes its spool. A launcher sets it, to an absolute path.
pub const SPOOL: &str = "RTL_SPOOL";
/// Without [`SPOOL`], the path of the spool itself; `%p` stands for the process id.
pub const OUTPUT: &str = "RTL_OUTPUT";
/// An older name of [`OUTPUT`].
pub const OLD_OUTPUT: &str = "RPD_LITE_OUTPUT";
/// The spool's path when none of the above is set.
pub const DEFAULT_OUTPUT: &str = "trace.db";
/// The name of a [`Mode`].
pub const MODE: &str = "RTL_MODE";
/// Set to anything but `0`, it makes the library say on stderr what it does.
pub const DEBUG: &str = "RTL_DEBUG";
/// Set to anything but `0`, it makes the library record the whole command line.
pub const KEEP_ARGUMENTS: &str = "RTL_KEEP_ARGUMENTS";
/// Where a process's rank is looked for, in order.
pub const RANKS: [&str; 5] =
    ["RANK", "OMPI_COMM_WORLD_RANK", "PMIX_RANK", "PMI_RANK", "SLURM_PROCID"];

/// Whether a variable that is a switch is on.
pub fn is_set(variable: &str) -> bool {
    std::env::var_os(variable)
        .is_some_and(|value| !["", "0", "false"].iter().any(|no| value == *no))
}

/// What is recorded.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Mode {
    /// Every kernel, copy and marker.
    Standard,
    /// HIP calls as well.
    #[default]
    Hip,
}

impl Mode {
    /// Every accepted name. `lite`, `default` and `full` are rocm-trace-lite's.
    pub const NAMES: [&str; 5] = ["standard", "hip", "lite", "default", "full"];

    pub fn from_name(name: &str) -> Option<Self> {
        match name {
            "hip" => Some(Self::Hip),
            _ => Self::NAMES.contains(&name).then_some(Self::Standard),
        }
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Standard => "standard",
            Self::Hip => "hip",
        }
    }
}
