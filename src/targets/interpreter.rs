//! `--oracle interpreter`, which is also the default reference.

use anyhow::Result;

use super::{Capabilities, Repro, Target};
use crate::interpreter;
use crate::launch::{Candidate, Trace};
use crate::run::{Settings, Tool};

pub const INTERPRETER: &dyn Target = &Interpreter;

struct Interpreter;

impl Target for Interpreter {
    fn name(&self) -> &'static str {
        "interpreter"
    }

    fn capabilities(&self) -> Capabilities {
        Capabilities { launches: true, is_reference: true, guards: true, ..Capabilities::default() }
    }

    fn open(&self, settings: &Settings) -> Result<Box<dyn Tool>> {
        Ok(Box::new(interpreter::Interpreter::new(settings)?))
    }

    fn repro(&self, _settings: &Settings, _launched: bool) -> Repro {
        Repro::Check
    }

    fn trace(&self, settings: &Settings, candidate: &Candidate, wrong_byte: Option<(usize, usize)>) -> Option<Trace> {
        interpreter::Interpreter::new(settings).ok()?.trace(candidate, wrong_byte)
    }
}
