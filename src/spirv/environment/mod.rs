//! The rules of OpenCL's SPIR-V environment that spirv-val lets pass. A compiler owes nothing to a module that breaks
//! one. Each rule holds for every version of OpenCL and every device.

mod built_ins;

use std::fmt;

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
    if module.is_structured() {
        return Vec::new();
    }
    let mut audit = Audit { module, breaches: Vec::new() };
    audit.built_ins();
    let mut seen = FxHashSet::default();
    audit.breaches.into_iter().filter(|breach| seen.insert(breach.clone())).collect()
}

struct Audit<'a> {
    module: &'a Module,
    breaches: Vec<Breach>,
}

impl Audit<'_> {
    /// `wanted` continues "but the environment".
    fn report(&mut self, rule: &'static str, found: impl Into<String>, wanted: impl Into<String>) {
        self.breaches.push(Breach { rule, found: found.into(), wanted: wanted.into() });
    }

    /// A type in words, with its article.
    fn describe(&self, ty: Id) -> String {
        let (element, lanes) = self.module.lanes(ty);
        let noun = match self.module.ty(element) {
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
