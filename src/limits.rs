//! The flags that limit SQL queries.

use std::time::Duration;

use rtl_query::Limits;

use crate::amounts;

#[derive(clap::Args)]
pub(crate) struct QueryLimits {
    /// Make queries spill to disk or fail before rtl holds this much memory, the trace included,
    /// such as 2G
    #[arg(long, value_name = "SIZE", value_parser = amounts::memory_size)]
    memory_limit: Option<usize>,
    /// Stop a query that runs longer than this, such as 30s
    #[arg(long, value_name = "TIME", value_parser = amounts::some_time)]
    time_limit: Option<Duration>,
}

impl QueryLimits {
    pub(crate) fn get(&self) -> Limits {
        Limits {
            time: self.time_limit,
            memory_bytes: self.memory_limit,
            release_memory: Some(rtl_heap::release),
            swapped_bytes: Some(rtl_heap::swapped_bytes),
        }
    }
}
