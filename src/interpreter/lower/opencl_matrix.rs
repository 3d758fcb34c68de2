//! Imports of OpenCL C's integer dot products, and of Intel's matrix products and two-dimensional block accesses.

use rspirv::spirv::MatrixMultiplyAccumulateOperands as Operands;

use super::symbol::Symbol;
use super::writer::{Writer, ids};
use crate::spirv::{Id, Op, Operand, Type};

/// What the name of a type says of the first factor. The same for the second is one bit higher.
fn interpretation(name: &str) -> Option<u32> {
    let operands = match name {
        "u8" => Operands::MATRIX_A_PACKED_INT8_INTEL,
        "u4" => Operands::MATRIX_A_PACKED_INT4_INTEL,
        "i8" => Operands::MATRIX_A_PACKED_INT8_INTEL | Operands::MATRIX_A_SIGNED_COMPONENTS_INTEL,
        "i4" => Operands::MATRIX_A_PACKED_INT4_INTEL | Operands::MATRIX_A_SIGNED_COMPONENTS_INTEL,
        "f16" => Operands::MATRIX_A_PACKED_FLOAT16_INTEL,
        "bf16" => Operands::MATRIX_A_PACKED_B_FLOAT16_INTEL,
        "tf32" => Operands::MATRIX_ATF32INTEL,
        _ => return None,
    };
    Some(operands.bits())
}

impl Writer<'_> {
    /// `name` is such as `bf16_bf16_matrix_mad_k16`.
    pub(super) fn matrix_product(&mut self, name: &str, arguments: &[Id]) -> Option<()> {
        let (types, inner) = name.split_once("_matrix_mad_k")?;
        let ((a, b), &[_, _, sum]) = (types.split_once('_')?, arguments) else { return None };
        let mut operands = interpretation(a)? | interpretation(b)? << 1;
        if a == "bf16" && self.element(sum) == (Type::Int { bits: 16 }) {
            operands |= (Operands::MATRIX_CB_FLOAT16_INTEL | Operands::MATRIX_RESULT_B_FLOAT16_INTEL).bits();
        }
        let inner = self.number(inner.parse().ok()?);
        let operands = [ids(&[inner]), ids(arguments), vec![Operand::Literal(operands)]].concat();
        self.give_operands(Op::SubgroupMatrixMultiplyAccumulateINTEL, operands)
    }

    /// `name` is such as `read_transform_16b_32r16x2c`: bits, rows, columns and blocks.
    pub(super) fn block_2d(&mut self, name: &str, arguments: &[Id]) -> Option<()> {
        let (action, sizes) = name.split_at(name.find(|letter: char| letter.is_ascii_digit())?);
        let sizes = sizes.split(|letter: char| !letter.is_ascii_digit()).filter_map(|digits| digits.parse().ok());
        let [bits, rows, columns, count] = sizes.collect::<Vec<u32>>()[..] else { return None };
        let mut operands = [bits / 8, columns, rows, count].map(|size| self.number(size)).to_vec();
        operands.extend(arguments);
        let op = match action {
            "read_" => Op::Subgroup2DBlockLoadINTEL,
            "read_transform_" => Op::Subgroup2DBlockLoadTransformINTEL,
            "read_transpose_" => Op::Subgroup2DBlockLoadTransposeINTEL,
            "prefetch_" => Op::Subgroup2DBlockPrefetchINTEL,
            "write_" => {
                // The instruction has the work-item's elements first.
                operands.get_mut(4..10)?.rotate_right(1);
                Op::Subgroup2DBlockStoreINTEL
            }
            _ => return None,
        };
        self.give(op, &operands)
    }

    pub(super) fn integer_dot(&mut self, symbol: &Symbol, arguments: &[Id]) -> Option<()> {
        let signs = match symbol.name.split_once("4x8packed_") {
            Some((_, signs)) => [signs.starts_with('s'), signs.get(1..)?.starts_with('s')],
            None => [symbol.is_signed, symbol.second_is_signed?],
        };
        let mut operands = arguments.to_vec();
        if signs == [false, true] {
            operands.get_mut(..2)?.reverse();
        }
        let [plain, saturating] = match signs {
            [true, true] => [Op::SDot, Op::SDotAccSat],
            [false, false] => [Op::UDot, Op::UDotAccSat],
            _ => [Op::SUDot, Op::SUDotAccSat],
        };
        self.give(if symbol.name.contains("acc_sat") { saturating } else { plain }, &operands)
    }
}
