//! What the host's calls add to a summary.

use rtl_analyze::Analysis;

use super::sections;
use crate::render::{Document, Section};

const FRAMEWORK_OPS: usize = 10;

pub(super) fn framework_ops(document: &mut Document, analysis: &Analysis, limit: usize) {
    let all = analysis.framework_ops();
    if all.is_empty() {
        return;
    }
    document.data(sections::top(all, limit));
    document.title("GPU time by framework op");
    document.section(
        Section::of(sections::top(all, limit.min(FRAMEWORK_OPS)))
            .column("name", "Op")
            .null_as("(outside any op)")
            .column("calls", "Calls")
            .column("total_ns", "GPU time")
            .column("percent", "Share")
            .optional("top_kernel", "Largest kernel"),
    );
}

/// For a trace that has nothing else.
pub(super) fn calls(document: &mut Document, analysis: &Analysis, limit: usize) {
    let mut calls = analysis.call_stats().to_vec();
    if calls.is_empty() {
        return;
    }
    calls.sort_by_key(|call| std::cmp::Reverse(call.self_ns));
    let calls = sections::top(&calls, limit);
    document.data(calls);
    document.title("Host calls (self time leaves out the calls inside)");
    document.section(
        Section::of(calls)
            .column("name", "Call")
            .optional("domain", "Domain")
            .column("calls", "Calls")
            .column("self_ns", "Self")
            .column("self_percent", "Share")
            .column("outermost_ns", "Total"),
    );
}
