//! The capabilities and extensions that a module's instructions call for.

use std::collections::BTreeSet;

use rspirv::dr::Operand as Enumerant;
use rspirv::spirv::{Capability as C, Dim};
use rustc_hash::FxHashSet;

use super::grammar::{self, Context, Role};
use super::{Instruction, Module, Op, Type};

/// The first number of the opcodes and enumerants that began in an extension.
const FIRST_EXTENDED: u32 = 4096;
/// The extensions that each version of SPIR-V took in. The grammar's tables do not say.
const INCORPORATED: [((u8, u8), &[&str]); 4] = [
    (
        (1, 3),
        &[
            "SPV_KHR_16bit_storage",
            "SPV_KHR_device_group",
            "SPV_KHR_multiview",
            "SPV_KHR_shader_draw_parameters",
            "SPV_KHR_storage_buffer_storage_class",
            "SPV_KHR_variable_pointers",
        ],
    ),
    (
        (1, 4),
        &[
            "SPV_GOOGLE_decorate_string",
            "SPV_GOOGLE_hlsl_functionality1",
            "SPV_KHR_float_controls",
            "SPV_KHR_no_integer_wrap_decoration",
        ],
    ),
    (
        (1, 5),
        &[
            "SPV_EXT_descriptor_indexing",
            "SPV_KHR_8bit_storage",
            "SPV_KHR_physical_storage_buffer",
            "SPV_KHR_vulkan_memory_model",
        ],
    ),
    (
        (1, 6),
        &[
            "SPV_EXT_demote_to_helper_invocation",
            "SPV_KHR_integer_dot_product",
            "SPV_KHR_non_semantic_info",
            "SPV_KHR_terminate_invocation",
        ],
    ),
];

/// The image capabilities that serve one kind of image. Any other is a topic of all images.
const FOR_ONE_DIMENSION: [(Dim, [C; 2]); 4] = [
    (Dim::Dim1D, [C::Sampled1D, C::Image1D]),
    (Dim::DimBuffer, [C::SampledBuffer, C::ImageBuffer]),
    (Dim::DimRect, [C::SampledRect, C::ImageRect]),
    (Dim::DimCube, [C::SampledCubeArray, C::ImageCubeArray]),
];
/// These have a topic in their names, but the grammar or a type says just when they are needed.
const WITHOUT_TOPIC: [C; 6] =
    [C::Vector16, C::Int16, C::Float16Buffer, C::ImageQuery, C::ImageGatherExtended, C::StorageImageExtendedFormats];

/// Each requirement is met by any one of its choices.
#[derive(Default)]
pub struct Requirements {
    capabilities: BTreeSet<Vec<C>>,
    extensions: BTreeSet<Vec<&'static str>>,
    /// Those of `extensions` that no capability stands in for, so that the module is invalid without them.
    vital_extensions: BTreeSet<Vec<&'static str>>,
    /// Parts of capability names. The grammar does not say when these are needed, so they stay while their topic does.
    topics: BTreeSet<&'static str>,
    image_dimensions: BTreeSet<u32>,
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
                needs.add_numbered(entry.opcode as u32, entry.capabilities.to_vec(), entry.extensions.to_vec());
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
                        Some(value @ Enumerant::Capability(_)) => {
                            needs.add_numbered(word, Vec::new(), value.required_extensions())
                        }
                        Some(value) => {
                            needs.add_numbered(word, value.required_capabilities(), value.required_extensions())
                        }
                        None => needs.has_opaque_words = true,
                    }
                }
            }
        }
        self.conformance().excuses.iter().for_each(|&excuse| needs.add(vec![excuse], Vec::new()));
        if self.entry_points().next().is_none() {
            needs.add(vec![C::Linkage], Vec::new());
        }
        needs
    }

    /// The extensions that the module must declare and does not.
    pub(super) fn missing_extensions(&self) -> Vec<&'static str> {
        let declared = self.globals().iter().filter(|global| global.op == Op::Extension).map(|e| e.string(0).0);
        let incorporated = INCORPORATED.iter().filter(|(since, _)| *since <= self.version()).flat_map(|(_, all)| *all);
        let mut enabled: FxHashSet<String> = declared.chain(incorporated.map(|&name| name.to_owned())).collect();
        let mut missing = Vec::new();
        for choices in self.requirements().vital_extensions {
            if !choices.iter().any(|&choice| enabled.contains(choice)) {
                enabled.insert(choices[0].into());
                missing.push(choices[0]);
            }
        }
        missing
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

    /// For the opcode or enumerant of this number.
    fn add_numbered(&mut self, number: u32, capabilities: Vec<C>, extensions: Vec<&'static str>) {
        if number >= FIRST_EXTENDED && capabilities.is_empty() && !extensions.is_empty() {
            self.vital_extensions.insert(extensions.clone());
        }
        self.add(capabilities, extensions);
    }

    /// The rules that the specification gives in prose.
    fn add_unwritten(&mut self, module: &Module, instruction: &Instruction) {
        if instruction.op == Op::ExtInstImport
            && instruction.string(0).0.starts_with("NonSemantic.")
            && module.version() < (1, 6)
        {
            self.add_numbered(FIRST_EXTENDED, Vec::new(), vec!["SPV_KHR_non_semantic_info"]);
        }
        if !instruction.op.is_type() {
            return;
        }
        self.image_dimensions.extend((instruction.op == Op::TypeImage).then(|| instruction.word(1)));
        let (choices, topic): (&[C], _) = match module.ty(instruction.result) {
            Type::Int { bits: 32 } | Type::Float { bits: 32 } | Type::Vector { count: 2..=4, .. } => (&[], None),
            Type::Int { bits: 8 } => (&[C::Int8], Some("8Bit")),
            Type::Int { bits: 16 } => (&[C::Int16], Some("16")),
            Type::Int { bits: 64 } => (&[C::Int64], None),
            Type::Int { bits: 4 } => (&[C::ArbitraryPrecisionIntegersALTERA, C::Int4TypeINTEL], Some("Int4")),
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
        let is_topical = match FOR_ONE_DIMENSION.iter().find(|(_, own)| own.contains(&capability)) {
            Some(&(dimension, _)) => self.image_dimensions.contains(&(dimension as u32)),
            None => !WITHOUT_TOPIC.contains(&capability) && self.topics.iter().any(|topic| name.contains(topic)),
        };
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
