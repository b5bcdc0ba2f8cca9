use crate::tables::table;

table! {
    /// One row per [thread trace](reference/slow-kernels.md#thread-traces). In the `att_` tables, time is in shader clock cycles, summed over the traced waves.
    pub struct AttTrace in "att_traces" {
        /// Its number, from 0.
        trace: i64,
        /// Of its folder or file.
        name: String,
        /// The function with the most latency.
        kernel: Option<String>,
        /// In the listing, whether they ran or not.
        instructions: i64,
        /// Instructions run.
        hits: i64,
        /// The sum over `att_instructions`.
        latency_cycles: i64,
        /// Likewise.
        stall_cycles: Option<i64>,
        /// Likewise.
        idle_cycles: Option<i64>,
        /// Stalls as a share of latency.
        stalled_percent: Option<f64>,
        /// Its rows in `att_waves`.
        wave_files: i64,
        /// Its rows in `att_occupancy`.
        compute_units: Option<i64>,
        /// Resident waves, averaged over the time in which a compute unit had any.
        mean_waves_per_cu: Option<f64>,
        /// The most on one compute unit at once.
        peak_waves_per_cu: Option<i64>,
        /// The most on one SIMD at once.
        peak_waves_per_simd: Option<i64>,
    }
}

table! {
    /// Every instruction of each thread trace, in the order of its listing.
    pub struct AttInstruction in "att_instructions" {
        /// See `att_traces`.
        trace: i64,
        /// Its place in the decoder's listing.
        line: i64,
        /// The function that it belongs to.
        kernel: Option<String>,
        /// The id of the code object.
        code_object: Option<i64>,
        /// Its virtual address there.
        address: Option<i64>,
        /// Disassembled.
        instruction: String,
        /// One of the [kinds](reference/slow-kernels.md#kinds).
        kind: &'static str,
        /// How often it ran.
        hits: i64,
        /// Cycles stalled, and cycles to issue it.
        latency_cycles: i64,
        /// Cycles in which it could not be issued, or waited.
        stall_cycles: Option<i64>,
        /// Cycles between the end of the instruction before it and its start.
        idle_cycles: Option<i64>,
        /// Latency over hits.
        cycles_per_hit: Option<f64>,
        /// Its share of the trace's latency.
        latency_percent: Option<f64>,
        /// As recorded.
        source: Option<String>,
        /// The first file in `source`.
        source_file: Option<String>,
        /// The line in that file.
        source_line: Option<i64>,
        /// That file's name and line, with no directories.
        location: Option<String>,
    }
}

table! {
    /// The instructions that ran, added up by source line. By trace, then most latency first.
    pub struct AttSourceLine in "att_source_lines" {
        /// See `att_traces`.
        trace: i64,
        /// As in `att_instructions`.
        source_file: String,
        /// Likewise.
        source_line: i64,
        /// Likewise.
        location: String,
        /// The line itself, where the file was saved with the trace.
        text: Option<String>,
        /// How many of its instructions ran.
        instructions: i64,
        /// Their sum.
        hits: i64,
        /// Their sum.
        latency_cycles: i64,
        /// Their sum.
        stall_cycles: Option<i64>,
        /// Its share of the trace's latency.
        latency_percent: Option<f64>,
    }
}

table! {
    /// The instructions that ran, added up by kind. By trace, then most stalled first.
    pub struct AttStall in "att_stalls" {
        /// See `att_traces`.
        trace: i64,
        /// As in `att_instructions`.
        kind: &'static str,
        /// How many of its instructions ran.
        instructions: i64,
        /// Their sum.
        hits: i64,
        /// Their sum.
        latency_cycles: i64,
        /// Their sum.
        stall_cycles: Option<i64>,
        /// Its share of the trace's stalls.
        stall_percent: Option<f64>,
    }
}

table! {
    /// One row per `s_waitcnt` and memory instruction that it waits for. By trace, then the wait with most latency first.
    pub struct AttWait in "att_waits" {
        /// See `att_traces`.
        trace: i64,
        /// Of the wait; see `att_instructions`.
        line: i64,
        /// The wait.
        instruction: String,
        /// Of the whole wait. It is repeated on each of its rows, so do not add it up.
        wait_cycles: i64,
        /// Of the memory instruction.
        memory_line: i64,
        /// The memory instruction.
        memory_instruction: String,
        /// `waves` (the decoder followed them) or `listing` (inferred from the order of the code, as there are no per-wave files).
        basis: &'static str,
        /// In how many waves it was seen.
        waves: Option<i64>,
    }
}

table! {
    /// One row per wave whose file is in a thread trace.
    pub struct AttWave in "att_waves" {
        /// See `att_traces`.
        trace: i64,
        /// Its number in the trace, from 0.
        wave: i64,
        /// Where it ran. Each engine has a clock of its own.
        shader_engine: i64,
        /// The compute unit in that engine.
        cu: i64,
        /// The SIMD in that unit.
        simd: i64,
        /// The slot in that SIMD.
        slot: i64,
        /// When it began.
        start_cycle: i64,
        /// When it ended.
        end_cycle: i64,
        /// In the state `executing`.
        executing_cycles: i64,
        /// In the state `waiting`.
        waiting_cycles: i64,
        /// In the state `stalled`.
        stalled_cycles: i64,
        /// In the state `idle`.
        idle_cycles: i64,
    }
}

table! {
    /// What each wave of `att_waves` did over time.
    pub struct AttWaveState in "att_wave_states" {
        /// See `att_traces`.
        trace: i64,
        /// See `att_waves`.
        wave: i64,
        /// On its shader engine's clock.
        start_cycle: i64,
        /// How long it lasted.
        cycles: i64,
        /// `executing`, `waiting` (at a wait, barrier or no-op), `stalled` (an instruction could not be issued), `idle` or `other`.
        state: &'static str,
    }
}

table! {
    /// Resident waves on each compute unit that a thread trace saw, of any kernel.
    pub struct AttOccupancy in "att_occupancy" {
        /// See `att_traces`.
        trace: i64,
        /// As in `att_waves`.
        shader_engine: i64,
        /// Likewise.
        cu: i64,
        /// Waves that began there.
        waves: i64,
        /// Cycles with any wave resident.
        busy_cycles: i64,
        /// The cycles of all its waves, added up.
        wave_cycles: i64,
        /// `wave_cycles` over `busy_cycles`.
        mean_waves: Option<f64>,
        /// The most at once.
        peak_waves: i64,
        /// The most on one of its SIMDs at once.
        peak_waves_per_simd: i64,
    }
}
