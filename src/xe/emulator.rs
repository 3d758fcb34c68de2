//! Runs a launch under each noise and each reading of what is unsettled, and says what can be concluded.

use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::Result;

use super::iga::Iga;
use super::program::Program;
use super::slice::{Log, Slice};
use super::unsettled::{Noise, Readings};
use super::{Ran, Stop, dispatch};
use crate::launch::{Buffer, Launch};
use crate::process::Cancel;
use crate::run::{Doubt, Ending, Outcome, Possibility};

const NOISES: [Noise; 2] = [Noise::Plain, Noise::Inverted];

pub struct Emulator {
    iga: Iga,
}

pub struct Request<'a> {
    /// A zebin.
    pub binary: &'a [u8],
    pub launch: &'a Launch,
    /// A thread that runs more instructions than this gives [`Ending::LaunchTimedOut`].
    pub budget: u64,
    pub deadline: Option<Instant>,
    pub cancel: &'a Cancel,
}

impl Emulator {
    /// `disassembler` is the `libiga64` of the IGC that builds the binaries.
    pub fn open(disassembler: &Path) -> Result<Self> {
        Ok(Self { iga: Iga::load(disassembler)? })
    }

    pub fn run(&self, request: &Request) -> Outcome {
        let ended = |ending, log| Outcome::new(ending, log, Duration::ZERO);
        match self.load(request).and_then(|program| possibilities(&program, request)) {
            Ok(possibilities) => Outcome {
                buffers: possibilities.first().map(|first| first.buffers.clone()),
                log: remarks(&possibilities),
                possibilities,
                ..ended(Ending::Succeeded, String::new())
            },
            Err(Stop::Unknown(what)) => Outcome::cannot_tell(format!("the emulator does not model {what}")),
            Err(Stop::Interrupted) => {
                Outcome::cannot_tell("the emulator was stopped, or needs a longer --launch-timeout")
            }
            Err(Stop::StrayStore(what)) => ended(Ending::StrayStore, format!("emulator: {what}\n")),
            Err(Stop::Endless(what)) => {
                ended(Ending::LaunchTimedOut, format!("emulator: after {} instructions, {what}\n", request.budget))
            }
        }
    }

    /// The instructions behind a wrong byte. `first_wrong` gives its allocation and offset, if buffers have one.
    pub fn slice(&self, request: &Request, first_wrong: impl Fn(&[Buffer]) -> Option<(usize, usize)>) -> Option<Slice> {
        let program = self.load(request).ok()?;
        NOISES.into_iter().find_map(|noise| {
            let mut log = Log::default();
            let memory = dispatch::run(&program, request, &mut Readings::new(noise, None), Some(&mut log)).ok()?;
            let (surfaces, contents): (Vec<_>, Vec<_>) = memory.into_iter().unzip();
            let (allocation, offset) = first_wrong(&contents.into_iter().map(buffer).collect::<Vec<_>>())?;
            log.slice(&program, surfaces[allocation].base + offset as u64)
        })
    }

    fn load(&self, request: &Request) -> Ran<Program> {
        Program::load(request.binary, &request.launch.kernel, &self.iga)
    }
}

fn buffer(bytes: Vec<u8>) -> Buffer {
    Buffer { bytes, ..Buffer::default() }
}

/// One for each noise that gives a result of its own. A fault stands only if every other reading has one too.
pub(super) fn possibilities(program: &Program, request: &Request) -> Ran<Vec<Possibility>> {
    let run = |readings: &mut Readings| {
        let memory = dispatch::run(program, request, readings, None)?;
        Ok::<Vec<_>, _>(memory.into_iter().map(|(_, bytes)| buffer(bytes)).collect())
    };
    let mut found = Vec::<Possibility>::new();
    for noise in NOISES {
        let mut readings = Readings::new(noise, None);
        let likeliest = run(&mut readings);
        match &likeliest {
            Err(stop @ (Stop::Unknown(_) | Stop::Interrupted)) => return Err(stop.clone()),
            Ok(buffers) if found.iter().any(|earlier| earlier.buffers == *buffers) => continue,
            _ => {}
        }
        let mut doubts = Vec::new();
        for (&point, instruction) in &readings.met {
            let place = instruction.map(|index| format!(", first at `{}`", program.instructions[index].text));
            let about = format!("{point}{}", place.unwrap_or_default());
            for reading in 1..=point.other_readings() {
                let buffers = match (run(&mut Readings::new(noise, Some((point, reading)))), &likeliest) {
                    (Err(Stop::Interrupted), _) => return Err(Stop::Interrupted),
                    (Ok(other), Ok(buffers)) if other == *buffers => continue,
                    (Err(Stop::Unknown(_)), _) | (Ok(_), Err(_)) => return Err(Stop::Unknown(about)),
                    (other, _) => other.ok(),
                };
                doubts.push(Doubt { about: about.clone(), buffers });
            }
        }
        found.push(Possibility { buffers: likeliest?, doubts });
    }
    Ok(found)
}

fn remarks(possibilities: &[Possibility]) -> String {
    let unwritten = "what unwritten registers or memory hold, or on which hardware thread runs it";
    let mut causes: Vec<_> = possibilities.iter().flat_map(|it| &it.doubts).map(|doubt| &*doubt.about).collect();
    causes.extend((possibilities.len() > 1).then_some(unwritten));
    causes.sort_unstable();
    causes.dedup();
    causes.iter().map(|cause| format!("emulator: some bytes of the output depend on {cause}\n")).collect()
}
