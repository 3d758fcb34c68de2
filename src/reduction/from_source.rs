//! Holds what the SPIR-V of a source does against what ocloc does with the source itself.

use anyhow::Result;

use super::subject::Subject;
use crate::igc::Ocloc;
use crate::igc::ocloc::front_end::{NEWER_BITCODE, SourceBuild, SourceFile};
use crate::input::Source;
use crate::launch::Candidate;
use crate::oracle::confidence::Site;
use crate::oracle::{Config, Failure, Kind, Oracle, Pinning};
use crate::run::{Settings, Tool};
use crate::spirv::Module;
use crate::targets::{Capabilities, OCLOC, Repro, Target};

/// ocloc on the source, so that an oracle reads its failure as it does any other.
struct OclocOnSource(SourceFile);

impl Target for OclocOnSource {
    fn name(&self) -> &'static str {
        OCLOC.name()
    }

    fn capabilities(&self) -> Capabilities {
        OCLOC.capabilities()
    }

    fn open(&self, settings: &Settings) -> Result<Box<dyn Tool>> {
        Ok(Box::new(SourceBuild { ocloc: Ocloc::open(settings)?, file: self.0.clone() }))
    }

    fn repro(&self, settings: &Settings, launched: bool) -> Repro {
        OCLOC.repro(settings, launched)
    }
}

/// `None` if the oracle is not ocloc's, or the source's sender went through SPIR-V too. `module` names the kernels.
fn pin(source: &Source, config: &Config, module: Module) -> Result<Option<Pinning>> {
    let applies = config.can().is_offline && source.was_given_directly != Some(false);
    let Some(file) = applies.then(|| source.for_ocloc()).flatten() else { return Ok(None) };
    let mut config = config.clone();
    // A target lives as long as the program, and there is one of these for each subject at most.
    (config.target, config.controls) = (Box::leak(Box::new(OclocOnSource(file))), Vec::new());
    let pinning = Oracle::pin(&config, &Candidate { module, launch: None })?;
    // IR that nobody says was given to ocloc need not be in the form that it takes.
    let is_refused = |oracle: &Oracle| {
        NEWER_BITCODE.iter().any(|words| oracle.outcome().log.contains(words))
            || source.was_given_directly.is_none()
                && matches!(oracle.failure().kind, Kind::Rejection | Kind::MissingKernel)
    };
    Ok(Some(pinning).filter(|pinning| !matches!(pinning, Pinning::Fails(oracle) if is_refused(oracle))))
}

/// What to add to the error for a source that gives no SPIR-V.
pub fn without_spirv(source: &Source, config: &Config) -> Option<String> {
    let Ok(Some(Pinning::Fails(oracle))) = pin(source, config, Module::of(Vec::new())) else { return None };
    let is_told = source.depends_on_settings() && oracle.failure().kind == Kind::Rejection;
    let (language, failure) = (source.language(), oracle.failure());
    (!is_told).then(|| format!("ocloc fails on the {language} itself ({failure}), but there is no SPIR-V to reduce"))
}

#[derive(Default)]
pub struct Compared {
    pub calls: u64,
    pub warning: Option<String>,
}

/// Makes `pinning` "cannot tell" if the subject's source has a failure that its SPIR-V lacks.
pub fn compare(subject: &Subject, pinning: &mut Pinning) -> Result<Compared> {
    let own = match &*pinning {
        Pinning::Fails(oracle) if !oracle.failure().needs_launch => Some(oracle.failure().clone()),
        Pinning::Passes { .. } => None,
        _ => return Ok(Compared::default()),
    };
    let Some(source) = &subject.source else { return Ok(Compared::default()) };
    let Some(direct) = pin(source, &subject.config, subject.candidate.module.clone())? else {
        return Ok(Compared::default());
    };
    let (language, calls) = (source.language(), direct.calls());
    let warning = match (direct, own) {
        (Pinning::Fails(direct), own) if !own.as_ref().is_some_and(|own| is_same(own, direct.failure())) => {
            let seen = format!("the failure shows from the {language} ({}) and not from its SPIR-V", direct.failure());
            let reason = match &own {
                None => format!("{seen}, which builds, so there is nothing to reduce; report the source as it is"),
                Some(own) => format!(
                    "{seen}, which fails in another way ({own}); to reduce that, run the commands of the translation \
                     and give module.spv"
                ),
            };
            if own.is_some() && source.was_given_directly.is_none() {
                Some(format!("given to ocloc as it is, the {language} fails in another way: {}", direct.failure()))
            } else {
                *pinning = Pinning::CannotTell { reason, outcome: direct.outcome().clone() };
                None
            }
        }
        (Pinning::Passes { .. }, Some(_)) if source.was_given_directly.is_some() => {
            Some(format!("ocloc builds the {language} itself, so this failure may come from the translation"))
        }
        _ => None,
    };
    Ok(Compared { calls, warning })
}

/// A crash whose site moves may strike anywhere.
fn is_same(one: &Failure, other: &Failure) -> bool {
    one.name() == other.name() || one.kind == other.kind && [one, other].iter().any(|it| it.site() == Site::Moving)
}
