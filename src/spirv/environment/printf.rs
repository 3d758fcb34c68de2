//! The operands of `printf`, where its format is a constant.

use std::sync::LazyLock;

use regex::bytes::Regex;
use rspirv::spirv::OpenclStd100Op;
use rustc_hash::{FxHashMap, FxHashSet};

use super::{Audit, counted};
use crate::spirv::{Id, Module, Op, Type};

const OPERAND: &str = "an operand of printf must have the type that its format asks for";

/// What one specifier of a format prints.
struct Wanted {
    /// Without its flags, width and precision, as in `%v4hlf`.
    specifier: String,
    lanes: u32,
    is_float: bool,
    bits: u32,
}

impl Audit<'_> {
    pub(super) fn printf_calls(&mut self) {
        let module = self.module;
        let sets = module.globals().iter().filter(|set| set.op == Op::ExtInstImport && set.string(0).0 == "OpenCL.std");
        let (sets, mut formats) = (sets.map(|set| set.result).collect::<FxHashSet<_>>(), FxHashMap::default());
        for call in module.instructions().iter().filter(|call| call.op == Op::ExtInst) {
            if call.word(1) != OpenclStd100Op::printf as u32 || !sets.contains(&call.word(0)) {
                continue;
            }
            let Some(text) = initialiser(module, call.word(2)) else { continue };
            let format = formats.entry(text).or_insert_with(|| specifiers(&bytes(module, text)));
            for (wanted, operand) in format.iter().zip(call.words_from(3)) {
                if let Some(wanted) = wanted {
                    self.printf_operand(wanted, module.type_of(operand));
                }
            }
        }
    }

    fn printf_operand(&mut self, wanted: &Wanted, ty: Id) {
        let (element, lanes) = self.module.lanes(ty);
        let fits = match (self.module.ty(element), wanted.is_float) {
            // DPC++ passes a narrow scalar as it is, where C would promote it.
            (Type::Int { bits }, false) if lanes == 1 => bits.max(32) == wanted.bits,
            (Type::Float { .. }, true) if lanes == 1 => true,
            (Type::Int { bits }, false) | (Type::Float { bits }, true) => bits == wanted.bits,
            _ => false,
        };
        if !fits || lanes != wanted.lanes {
            let noun = match (wanted.is_float, wanted.lanes) {
                (true, 1) => "float".into(),
                (true, _) => format!("{}-bit float", wanted.bits),
                (false, _) => format!("{}-bit integer", wanted.bits),
            };
            let found = format!("printf is given {} for `{}`", self.describe(ty), wanted.specifier);
            self.report(OPERAND, found, format!("requires {}", counted(wanted.lanes, &noun)));
        }
    }
}

/// The initialiser of the variable whose start `pointer` is.
fn initialiser(module: &Module, mut pointer: Id) -> Option<Id> {
    const MOST_CASTS: usize = 8;
    for _ in 0..MOST_CASTS {
        let value = module.def(pointer)?;
        let (op, base) = if value.op == Op::SpecConstantOp { (Op::from_u32(value.word(0))?, 1) } else { (value.op, 0) };
        let stays = value.words_from(base + 1).all(|index| module.constant_bits(index) == Some(0));
        match op {
            Op::Variable => return value.operands.get(1)?.id(),
            Op::Bitcast | Op::PtrCastToGeneric if stays => {}
            Op::AccessChain | Op::InBoundsAccessChain | Op::PtrAccessChain | Op::InBoundsPtrAccessChain if stays => {}
            _ => return None,
        }
        pointer = value.word(base);
    }
    None
}

fn bytes(module: &Module, text: Id) -> Vec<u8> {
    let parts = module.def(text).filter(|text| text.op == Op::ConstantComposite).into_iter().flat_map(|it| it.ids());
    parts.map_while(|part| module.constant_bits(part)?.try_into().ok().filter(|&byte| byte != 0)).collect()
}

/// One for each operand, up to the first specifier that the environment does not have. `None` is not checked.
fn specifiers(format: &[u8]) -> Vec<Option<Wanted>> {
    static SPECIFIER: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"(?s-u)%[-+ #0]*[0-9]*(?:\.[0-9]*)?((?:v(2|3|4|8|16))?(hh|hl|h|l|z|t)?(.))").expect("it is fixed")
    });
    let wanted = |found: regex::bytes::Captures| {
        let part = |index| found.get(index).and_then(|part| str::from_utf8(part.as_bytes()).ok()).unwrap_or("");
        let is_float = match part(4) {
            "d" | "i" | "o" | "u" | "x" | "X" => false,
            "a" | "A" | "e" | "E" | "f" | "F" | "g" | "G" => true,
            other => return matches!(other, "c" | "s" | "p").then_some(None),
        };
        let lanes = part(2).parse().unwrap_or(1);
        let bits = match (lanes, part(3)) {
            (_, "l") => 64,
            (1, "" | "h" | "hh") | (2.., "hl") => 32,
            (2.., "h") => 16,
            (2.., "hh") => 8,
            _ => return Some(None),
        };
        Some(Some(Wanted { specifier: format!("%{}", part(1)), lanes, is_float, bits }))
    };
    SPECIFIER.captures_iter(format).filter(|found| &found[1] != b"%").map_while(wanted).collect()
}
