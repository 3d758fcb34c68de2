//! Tells the user how a reduction is going, on stderr: one live line on a terminal, sparse plain lines otherwise.

use std::io::{IsTerminal, stderr};
use std::time::{Duration, Instant};

use indicatif::{HumanCount, ProgressBar, ProgressStyle};

use super::say;
use crate::reduction::Event;

/// The least time between two plain lines, after a step that shrank the module and after one that did not.
const AFTER_GAIN: Duration = Duration::from_secs(5);
const AFTER_NONE: Duration = Duration::from_secs(60);

pub struct Progress {
    bar: Option<ProgressBar>,
    every_step: bool,
    started: Instant,
    last_line: Instant,
}

impl Progress {
    pub fn new(every_step: bool) -> Self {
        let bar = (stderr().is_terminal() && !every_step).then(ProgressBar::new_spinner);
        let bar = bar.filter(|bar| !bar.is_hidden()).inspect(|bar| {
            bar.set_style(ProgressStyle::with_template("{spinner} {elapsed_precise} {wide_msg}").expect("it is fixed"));
            bar.set_message("running the input");
            bar.enable_steady_tick(Duration::from_millis(200));
        });
        Self { bar, every_step, started: Instant::now(), last_line: Instant::now() }
    }

    pub fn show(&mut self, event: Event) {
        match event {
            Event::Note(text) => self.line(&text),
            Event::Warning(text) => self.line(&format!("warning: {text}")),
            Event::Step { pass, accepted, instructions, calls } => {
                let state = format!("{} instructions, {calls} calls, {pass}", HumanCount(instructions as u64));
                let seconds = self.started.elapsed().as_secs_f64();
                if let Some(bar) = &self.bar {
                    bar.set_message(state);
                } else if self.every_step {
                    self.line(&format!("[{seconds:7.2}s] {state}: {}", if accepted { "accepted" } else { "refused" }));
                } else if self.last_line.elapsed() >= if accepted { AFTER_GAIN } else { AFTER_NONE } {
                    self.line(&format!("[{seconds:.0}s] {state}"));
                }
            }
        }
    }

    fn line(&mut self, text: &str) {
        match &self.bar {
            Some(bar) => bar.suspend(|| say(text)),
            None => say(text),
        }
        self.last_line = Instant::now();
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        if let Some(bar) = &self.bar {
            bar.finish_and_clear();
        }
    }
}
