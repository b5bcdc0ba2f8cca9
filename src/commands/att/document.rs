use rtl_analyze::units::{count, counted};
use rtl_analyze::{Analysis, AttTrace, AttView, AttWait};

use crate::render::{Document, Section};

pub(super) fn of(analysis: &Analysis, limit: usize) -> Document {
    let (att, mut document) = (analysis.att(), Document::default());
    let limit = if limit == 0 { usize::MAX } else { limit };
    att.views().for_each(|view| describe(&mut document, &view, limit));
    document.data_as("traces", &att.traces);
    document.main_data_as("instructions", &att.instructions);
    document.data_as("source_lines", &att.source_lines);
    document.data_as("stalls", &att.stalls);
    document.data_as("waits", &att.waits);
    document.data_as("waves", &att.waves);
    document.data_as("occupancy", &att.occupancy);
    let mut health = analysis.health().to_vec();
    health.retain(|row| row.code != "no_ops");
    document.data(&health);
    document
}

fn first<Row>(rows: &[Row], limit: usize) -> &[Row] {
    &rows[..rows.len().min(limit)]
}

fn describe(document: &mut Document, view: &AttView, limit: usize) {
    let summary = view.summary;
    document.title(match &summary.kernel {
        Some(kernel) => format!("{kernel} ({})", summary.name),
        None => summary.name.clone(),
    });
    document.text(view.headline());
    document.text(format!(
        "{}, {} and {} cycles of latency over all traced waves.",
        counted(summary.instructions, "instruction"),
        counted(summary.hits, "hit"),
        count(summary.latency_cycles)
    ));
    document.text(occupancy(summary));
    if summary.hits == 0 {
        return;
    }
    document.title("Costliest instructions");
    let instructions = Section::of(first(&view.costliest(), limit))
        .column("line", "Line")
        .column("instruction", "Instruction")
        .column("latency_percent", "Share")
        .column("latency_cycles", "Latency")
        .optional("stall_cycles", "Stall")
        .optional("hits", "Hits")
        .optional("location", "Source");
    document.section(instructions);
    source_lines(document, view, limit);
    document.title("Stalls by kind");
    let stalls = Section::of(first(view.stalls, limit))
        .column("kind", "Kind")
        .optional("stall_percent", "Share")
        .column("stall_cycles", "Stall")
        .column("latency_cycles", "Latency")
        .optional("hits", "Hits");
    document.section(stalls);
    waits(document, view.waits, limit);
}

fn occupancy(summary: &AttTrace) -> String {
    match (summary.mean_waves_per_cu, summary.peak_waves_per_cu, summary.peak_waves_per_simd) {
        (Some(mean), Some(unit), Some(simd)) => format!(
            "Occupancy: {mean:.1} waves on a busy compute unit; at most {unit}, and {simd} on a SIMD."
        ),
        _ => "Occupancy is not recorded: it is in the folder's occupancy.json.".to_owned(),
    }
}

fn source_lines(document: &mut Document, view: &AttView, limit: usize) {
    document.title("Costliest source lines");
    if view.source_lines.is_empty() {
        return document.text("The trace names none. Compile the kernel with -g to see them.");
    }
    let lines = Section::of(first(view.source_lines, limit))
        .column("location", "Source")
        .column("latency_percent", "Share")
        .column("latency_cycles", "Latency")
        .optional("stall_cycles", "Stall")
        .optional("text", "Text");
    document.section(lines);
}

fn waits(document: &mut Document, waits: &[AttWait], limit: usize) {
    let Some(costliest) = waits.first() else { return };
    document.title("What the costliest waits are for");
    if costliest.basis == "listing" {
        document.text("With no per-wave files, this is inferred from the order of the code.");
    }
    let summarise = |rows: &[AttWait]| {
        let mut last = rows[rows.len() - 1].clone();
        if rows.len() > 1 {
            last.memory_instruction += &format!(" (and {} more)", rows.len() - 1);
        }
        last
    };
    let rows: Vec<_> = waits.chunk_by(|a, b| a.line == b.line).take(limit).map(summarise).collect();
    let section = Section::of(&rows)
        .column("line", "Line")
        .column("instruction", "Wait")
        .column("wait_cycles", "Cycles")
        .column("memory_line", "For line")
        .column("memory_instruction", "Memory instruction");
    document.section(section);
}
