//! The verdict on one dump.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::path::Path;

use anyhow::Result;
use rustc_hash::FxHashMap;

use super::{IsWrong, limits};
use crate::files;
use crate::igc::dumps::Stage;
use crate::igc::lift::Codegen;
use crate::igc::llvm::Ir;
use crate::igc::replay::Player;
use crate::launch::Candidate;
use crate::run::{Ending, Outcome};

/// The lines above it name the pass.
pub const MODULE_START: &str = "\ntarget datalayout";

/// Replays the stages of one compilation.
pub struct Judge<'a> {
    player: &'a Player,
    candidate: &'a Candidate,
    is_wrong: IsWrong<'a>,
    pub codegen: Codegen,
    /// By the hash of a dump, since most passes change nothing.
    verdicts: FxHashMap<u64, Replayed>,
}

impl<'a> Judge<'a> {
    pub fn new(player: &'a Player, candidate: &'a Candidate, is_wrong: IsWrong<'a>) -> Self {
        Self { player, candidate, is_wrong, codegen: Codegen::default(), verdicts: FxHashMap::default() }
    }

    /// For the attempt whose final IR is at `path`. `None` if that lacks the kernel.
    pub fn of_attempt(
        player: &'a Player,
        candidate: &'a Candidate,
        is_wrong: IsWrong<'a>,
        path: &Path,
    ) -> Result<Option<Self>> {
        let (judge, dump) = (Self::new(player, candidate, is_wrong), files::read_text(path)?);
        let Ok(ir) = Ir::new(&dump) else { return Ok(Some(judge)) };
        Ok(ir
            .symbol(judge.kernel())
            .map(|kernel| Self { codegen: Codegen { resources: ir.resources(kernel), ..Codegen::default() }, ..judge }))
    }

    fn kernel(&self) -> &'a str {
        self.candidate.launch.as_ref().map_or("", |launch| &launch.kernel)
    }

    pub fn stage(&mut self, stage: &Stage) -> Result<Replayed> {
        let dump = files::read_text(&stage.path)?;
        let module = &dump[dump.find(MODULE_START).unwrap_or(0)..];
        let hash = BuildHasherDefault::<DefaultHasher>::default().hash_one((module, stage.is_codegen));
        if let Some(&known) = self.verdicts.get(&hash) {
            return Ok(known);
        }
        let mut replayed = self.replay(&dump, stage.is_codegen.then_some(&self.codegen))?;
        // If the code is right as it is written, then emission is what misreads it.
        if replayed == Replayed::Wrong && stage.is_codegen && dump.contains(" = fsub ") {
            replayed = self.replay(&dump, Some(&Codegen { subtracts_from_zero: true, ..self.codegen.clone() }))?;
        }
        Ok(*self.verdicts.entry(hash).or_insert(replayed))
    }

    fn replay(&self, dump: &str, codegen: Option<&Codegen>) -> Result<Replayed> {
        let is_broken =
            || Ir::new(dump).is_ok_and(|ir| ir.symbol(self.kernel()).is_some_and(|symbol| ir.is_broken(symbol)));
        let Outcome { ending, buffers, .. } = self.player.execute(dump, codegen, self.candidate, &limits())?;
        let is_wrong = buffers.as_deref().filter(|_| ending == Ending::Succeeded).and_then(self.is_wrong);
        Ok(match (is_wrong, ending) {
            (Some(true), _) => Replayed::Wrong,
            _ if is_broken() => Replayed::Broken,
            (Some(false), _) => Replayed::Right,
            (None, Ending::Undefined { .. }) if buffers.is_some() => Replayed::Unset,
            (None, Ending::Undefined { .. }) => Replayed::Undefined,
            (None, _) => Replayed::Unknown,
        })
    }
}

/// What the replay of one stage gives.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Replayed {
    Right,
    Wrong,
    /// It is not valid IR, so a right result is luck.
    Broken,
    /// It runs to its end, and leaves bytes undefined that the module sets.
    Unset,
    /// It stops at undefined behaviour, which may be harmless on the hardware.
    Undefined,
    Unknown,
}
