//! What an instruction does, by its mnemonic.

/// Each kind, where its stalls are said to be, and how its mnemonics begin. The first match counts.
const KINDS: [(&str, &str, &[&str]); 13] = [
    ("wait_memory", "in waits for vector memory", &["s_wait_load", "s_wait_store", "s_waitcnt_v"]),
    ("wait_lds_scalar", "in waits for LDS or scalar memory", &["s_wait_ds", "s_wait_km"]),
    ("wait_mixed", "in waits for both memory and LDS", &[]),
    ("wait_other", "in other waits", &["s_wait"]),
    ("barrier", "at barriers", &["s_barrier"]),
    ("nop", "in no-ops", &["s_nop", "s_sleep", "s_delay", "v_nop"]),
    ("branch", "at branches", &["s_branch", "s_cbranch", "s_setpc", "s_swappc", "s_call"]),
    (
        "scalar_memory",
        "in issuing scalar memory instructions",
        &["s_load", "s_store", "s_buffer", "s_scratch", "s_atomic", "s_dcache", "s_mem"],
    ),
    (
        "vector_memory",
        "in issuing vector memory instructions",
        &["buffer_", "tbuffer_", "global_", "flat_", "scratch_", "image_"],
    ),
    ("lds", "in issuing LDS instructions", &["ds_"]),
    ("matrix", "in issuing matrix instructions", &["v_mfma", "v_smfma", "v_wmma", "v_swmma"]),
    ("valu", "in issuing vector arithmetic", &["v_"]),
    ("salu", "in issuing scalar instructions", &["s_"]),
];

pub(super) fn of(instruction: &str) -> &'static str {
    let waits_on = |counter| instruction.starts_with("s_waitcnt") && instruction.contains(counter);
    match (waits_on("vmcnt"), waits_on("lgkmcnt")) {
        (true, true) => "wait_mixed",
        (true, false) => "wait_memory",
        (false, true) => "wait_lds_scalar",
        (false, false) => KINDS
            .iter()
            .find(|(.., starts)| starts.iter().any(|start| instruction.starts_with(start)))
            .map_or("other", |(kind, ..)| kind),
    }
}

pub(super) fn place(kind: &str) -> &'static str {
    KINDS.iter().find(|(name, ..)| *name == kind).map_or("in other instructions", |entry| entry.1)
}
