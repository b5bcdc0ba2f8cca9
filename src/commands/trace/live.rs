//! Serves the figures of `--live`.

use anyhow::{Context, Result};
use rtl_record::{Live, Readings, Total};
use rtl_web::{LiveGpu, LiveServer, LiveSource, LiveTotal, LiveView};

use crate::messages;

/// Graphsignal's, so that what reads it needs no change.
const DEFAULT_PORT: u16 = 18259;

/// Before the workload starts, so that nobody loads a model to learn that the port is taken.
pub(super) fn bind(port: Option<u16>) -> Result<LiveServer> {
    let of_rank = || DEFAULT_PORT.saturating_add(rtl_record::local_rank() as u16);
    LiveServer::bind(port.unwrap_or_else(of_rank)).context("--live needs another --port")
}

pub(super) fn serve(server: LiveServer, live: &Live) {
    messages::note(format_args!("live at {} (also /signals and /metrics)", server.url()));
    let source = Source(live.clone());
    std::thread::spawn(move || {
        if let Err(error) = server.serve(source) {
            messages::warning(format_args!("{:#}", anyhow::Error::from(error)));
        }
    });
}

struct Source(Live);

impl LiveSource for Source {
    fn signals(&self) -> String {
        self.0.snapshot().to_signals()
    }

    fn metrics(&self) -> String {
        self.0.snapshot().to_prometheus()
    }

    fn view(&self) -> LiveView {
        let now = self.0.snapshot();
        let totals = |totals: &[Total]| totals.iter().map(total).collect();
        let mut view = LiveView::default();
        view.subject = vec![now.command, now.host];
        view.elapsed_ns = now.now_ns - now.start_ns;
        view.is_recording = now.is_recording;
        view.processes = now.running_processes;
        view.kernels = totals(&now.kernels);
        view.copies = totals(&now.copies);
        view.syncs = totals(&now.syncs);
        view.phases = totals(&now.phases);
        view.gpus = now.gpus.into_iter().map(gpu).collect();
        view.health = now.health;
        view
    }
}

fn total(total: &Total) -> LiveTotal {
    let [ns, count, bytes] = [total.ns, total.count, total.bytes].map(|it| it as i64);
    LiveTotal { name: total.name.clone(), ns, count, bytes }
}

fn gpu(gpu: Readings) -> LiveGpu {
    let readings = gpu.values.into_iter().map(|(metric, (value, _))| (metric, value)).collect();
    LiveGpu { pci_address: gpu.pci_address, model: gpu.model, readings }
}
