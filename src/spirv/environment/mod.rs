//! The rules of OpenCL's SPIR-V environment that spirv-val lets pass. A compiler owes nothing to a module that breaks
//! one. Each rule holds for every version of OpenCL and every device.

mod built_ins;
mod images;
mod kernels;
mod operations;
mod printf;
#[cfg(test)]
mod tests;

use std::fmt;

use rspirv::spirv::Capability;
use rustc_hash::FxHashSet;

use super::{Id, Module, Op, Type};

/// One way in which a module breaks a rule. It holds no id and no name of the module's, so two places that are wrong
/// in the same way are one breach, and it stays the same while the module is edited around it.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Breach {
    /// The rule, in general words.
    pub rule: &'static str,
    found: String,
    wanted: String,
}

impl fmt::Display for Breach {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}, but OpenCL's SPIR-V environment {}", self.found, self.wanted)
    }
}

/// Each way in which a kernel module breaks the environment. A shader has none.
pub fn breaches(module: &Module) -> Vec<Breach> {
    module.conformance().breaches.clone()
}

#[derive(Debug, Default)]
pub(super) struct Conformance {
    breaches: Vec<Breach>,
    /// The same, for look-up.
    known: FxHashSet<Breach>,
    /// The declared capabilities without which there would be more.
    pub excuses: FxHashSet<Capability>,
}

impl Module {
    pub(super) fn conformance(&self) -> &Conformance {
        self.conformance.get_or_init(|| {
            let has_kernel = self.entry_points().map(|entry| entry.is_kernel).reduce(|a, b| a || b);
            if !has_kernel.unwrap_or(!self.is_structured()) {
                return Conformance::default();
            }
            let extensions = self.globals().iter().filter(|global| global.op == Op::Extension);
            let mut audit = Audit {
                module: self,
                capabilities: self.capabilities().map(|(_, capability)| capability).collect(),
                extensions: extensions.map(|extension| extension.string(0).0).collect(),
                found: Conformance::default(),
            };
            audit.models();
            audit.built_ins();
            audit.kernel_arguments();
            audit.recursion();
            audit.images();
            audit.operations();
            audit.printf_calls();
            audit.found
        })
    }

    /// Whether it breaks a rule in a way that `base` does not.
    pub(super) fn adds_breach_to(&self, base: &Self) -> bool {
        self.conformance().breaches.iter().any(|breach| !base.conformance().known.contains(breach))
    }
}

struct Audit<'a> {
    module: &'a Module,
    capabilities: FxHashSet<Capability>,
    extensions: FxHashSet<String>,
    found: Conformance,
}

impl Audit<'_> {
    /// `wanted` continues "but the environment".
    fn report(&mut self, rule: &'static str, found: impl Into<String>, wanted: impl Into<String>) {
        let breach = Breach { rule, found: found.into(), wanted: wanted.into() };
        if self.found.known.insert(breach.clone()) {
            self.found.breaches.push(breach);
        }
    }

    /// Whether the module declares `capability`. Ask only once a rule is broken, since the module then has to keep it.
    fn is_excused_by(&mut self, capability: Capability) -> bool {
        let is_declared = self.capabilities.contains(&capability);
        self.found.excuses.extend(is_declared.then_some(capability));
        is_declared
    }

    /// A type in words, with its article.
    fn describe(&self, ty: Id) -> String {
        let (element, lanes) = self.module.lanes(ty);
        let noun = match self.module.ty(element) {
            Type::Bool => "Boolean".into(),
            Type::Int { bits } => format!("{bits}-bit integer"),
            Type::Float { bits } => format!("{bits}-bit float"),
            Type::Pointer { storage, .. } => format!("{storage:?} pointer"),
            _ => match self.module.def(element).filter(|declaration| declaration.op != Op::Nop) {
                Some(declaration) => declaration.name(),
                None => "unknown type".into(),
            },
        };
        counted(lanes, &noun)
    }
}

/// "a 32-bit integer", or "a vector of 3 32-bit integers".
fn counted(lanes: u32, noun: &str) -> String {
    match lanes {
        1 if noun.starts_with(['8', 'I', 'O', 'u']) => format!("an {noun}"),
        1 => format!("a {noun}"),
        _ => format!("a vector of {lanes} {noun}s"),
    }
}
