use std::io::{IsTerminal, stderr};
use std::sync::Once;
use std::time::{Duration, Instant};

use indicatif::{ProgressBar, ProgressDrawTarget, ProgressStyle};
use rtl_model::Progress;

/// Work that ends sooner than this would only make the bar flicker.
const QUIET_FOR: Duration = Duration::from_millis(300);

/// A bar on stderr, if that is a terminal. It is erased when dropped.
pub(crate) struct Bar {
    bar: ProgressBar,
    created: Instant,
    shown: Once,
}

impl Bar {
    pub(crate) fn new() -> Self {
        let style = ProgressStyle::with_template("{spinner} {msg} {bar:30.cyan/dim} {percent}%")
            .expect("the template is valid")
            .progress_chars("━╸─");
        Self {
            bar: ProgressBar::hidden().with_style(style),
            created: Instant::now(),
            shown: Once::new(),
        }
    }
}

impl Progress for Bar {
    fn begin(&self, stage: &str, total: u64) {
        self.bar.set_message(stage.to_owned());
        self.bar.set_length(total);
        self.bar.set_position(0);
    }

    fn advance(&self, units: u64) {
        if self.created.elapsed() > QUIET_FOR {
            self.shown.call_once(|| {
                if stderr().is_terminal() {
                    self.bar.set_draw_target(ProgressDrawTarget::stderr());
                    self.bar.enable_steady_tick(Duration::from_millis(100));
                }
            });
        }
        self.bar.inc(units);
    }
}

impl Drop for Bar {
    fn drop(&mut self) {
        self.bar.finish_and_clear();
    }
}
