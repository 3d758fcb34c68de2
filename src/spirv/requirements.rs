//! The capabilities and extensions that a module's instructions call for.

use std::collections::BTreeSet;

use rspirv::dr::Operand as Enumerant;
use rspirv::spirv::Capability as C;
use rustc_hash::FxHashSet;

use super::grammar::{self, Context, Role};
use super::{Instruction, Module, Op, Type};

/// Each requirement is met by any one of its choices.
#[derive(Default)]
pub struct Requirements {
    capabilities: BTreeSet<Vec<C>>,
    extensions: BTreeSet<Vec<&'static str>>,
    /// Parts of capability names. The grammar does not say when these are needed, so they stay while their topic does.
    topics: BTreeSet<&'static str>,
    has_opaque_words: bool,
}

impl Module {
    pub fn requirements(&self) -> Requirements {
        let mut needs = Requirements::default();
        let (mut opcodes, mut values) = (FxHashSet::default(), FxHashSet::default());
        let (mut words, mut roles) = (Vec::new(), Vec::new());
        for instruction in self.instructions() {
            let Some(entry) = grammar::lookup(instruction.opcode()) else {
                needs.has_opaque_words = true;
                continue;
            };
            if opcodes.insert(entry.opcode) {
                needs.add(entry.capabilities.to_vec(), entry.extensions.to_vec());
                needs.topics.extend(topics_of(entry));
            }
            needs.add_unwritten(self, instruction);
            words.clear();
            words.extend(instruction.words_from(0));
            grammar::classify(entry, &words, Context::default(), &mut roles);
            for (&role, &word) in roles.iter().zip(&words) {
                let Role::Enumerant(kind) = role else { continue };
                if !values.insert((kind, word)) {
                    continue;
                }
                for value in grammar::enumerants(kind, word) {
                    match value {
                        // What a capability lists is what it implies.
                        Some(value @ Enumerant::Capability(_)) => needs.add(Vec::new(), value.required_extensions()),
                        Some(value) => needs.add(value.required_capabilities(), value.required_extensions()),
                        None => needs.has_opaque_words = true,
                    }
                }
            }
        }
        if self.entry_points().next().is_none() {
            needs.add(vec![C::Linkage], Vec::new());
        }
        needs
    }

    /// The declared capabilities that the grammar knows, with their positions.
    pub fn capabilities(&self) -> impl Iterator<Item = (usize, C)> {
        let declarations = self.globals().iter().enumerate().filter(|(_, global)| global.op == Op::Capability);
        declarations.filter_map(|(position, declaration)| Some((position, C::from_u32(declaration.word(0))?)))
    }
}

fn topics_of(entry: grammar::Entry) -> impl Iterator<Item = &'static str> {
    let name = entry.opname;
    let topics = [
        ("Atomic", name.contains("Atomic")),
        ("Image", name.contains("Image")),
        ("Cooperative", name.contains("Cooperative")),
        ("DotProduct", name.contains("Dot") && entry.opcode != Op::Dot),
        ("GroupNonUniform", name.starts_with("GroupNonUniform")),
    ];
    topics.into_iter().filter_map(|(topic, applies)| applies.then_some(topic))
}

/// The capabilities that declaring this one declares too, directly or not.
pub fn implied_capabilities(capability: u32) -> Vec<C> {
    let mut implied: Vec<C> =
        C::from_u32(capability).map(|c| Enumerant::Capability(c).required_capabilities()).unwrap_or_default();
    implied.extend(implied.clone().into_iter().flat_map(|next| implied_capabilities(next as u32)));
    implied
}

impl Requirements {
    fn add(&mut self, capabilities: Vec<C>, extensions: Vec<&'static str>) {
        self.capabilities.extend(Some(capabilities).filter(|choices| !choices.is_empty()));
        self.extensions.extend(Some(extensions).filter(|choices| !choices.is_empty()));
    }

    /// The rules that the specification gives in prose.
    fn add_unwritten(&mut self, module: &Module, instruction: &Instruction) {
        if instruction.op == Op::ExtInstImport
            && instruction.string(0).0.starts_with("NonSemantic.")
            && module.version() < (1, 6)
        {
            self.add(Vec::new(), vec!["SPV_KHR_non_semantic_info"]);
        }
        if !instruction.op.is_type() {
            return;
        }
        let (choices, topic): (&[C], _) = match module.ty(instruction.result) {
            Type::Int { bits: 32 } | Type::Float { bits: 32 } | Type::Vector { count: 2..=4, .. } => (&[], None),
            Type::Int { bits: 8 } => (&[C::Int8], Some("8Bit")),
            Type::Int { bits: 16 } => (&[C::Int16], Some("16")),
            Type::Int { bits: 64 } => (&[C::Int64], None),
            Type::Int { .. } => (&[C::ArbitraryPrecisionIntegersALTERA], Some("Int4")),
            Type::Float { bits: 64 } => (&[C::Float64], None),
            Type::Float { bits: 16 } if instruction.operands.len() == 1 => {
                (&[C::Float16, C::Float16Buffer], Some("16"))
            }
            Type::Float { .. } => (&[], Some("Float")),
            Type::Vector { count: 8 | 16, .. } => (&[C::Vector16], None),
            Type::Vector { .. } => (&[C::VectorAnyINTEL], Some("Vector")),
            Type::Pointer { .. } => (&[], Some("VariablePointers")),
            Type::Array { length: None, .. } => (&[], Some("Array")),
            _ if instruction.op == Op::TypeImage => (&[], Some("Sampled")),
            _ => (&[], None),
        };
        self.add(choices.to_vec(), Vec::new());
        self.topics.extend(topic);
    }

    /// The requirements that these capabilities, and those they imply, leave unmet.
    pub fn unmet(&self, declared: impl IntoIterator<Item = C>) -> Vec<&[C]> {
        let enabled: FxHashSet<C> =
            declared.into_iter().flat_map(|c| implied_capabilities(c as u32).into_iter().chain([c])).collect();
        self.capabilities
            .iter()
            .filter(|choices| !choices.iter().any(|c| enabled.contains(c)))
            .map(Vec::as_slice)
            .collect()
    }

    /// Whether `capability` can go while `others` stay.
    pub fn can_spare_capability(&self, capability: Option<C>, others: &[C]) -> bool {
        let Some(capability) = capability else { return !self.has_opaque_words };
        let name = format!("{capability:?}");
        let is_plain_width = matches!(capability, C::Vector16 | C::Int16 | C::Float16Buffer);
        let is_topical = !is_plain_width && self.topics.iter().any(|topic| name.contains(topic));
        let with_it = others.iter().copied().chain([capability]);
        others.contains(&capability) || !is_topical && self.unmet(others.iter().copied()) == self.unmet(with_it)
    }

    /// Whether `extension` can go while `others` stay.
    pub fn can_spare_extension(&self, extension: &str, others: &[String]) -> bool {
        let is_met_by_others = |choices: &[&str]| others.iter().any(|other| choices.contains(&other.as_str()));
        !self.has_opaque_words
            && self.extensions.iter().all(|choices| !choices.contains(&extension) || is_met_by_others(choices))
    }
}
