//! Image types, and the operands of reads and writes.

use rspirv::spirv::{Capability, Dim, ImageOperands};

use super::{Audit, counted};
use crate::spirv::{Instruction, Op, Type};

const TYPE: &str = "an image type must be one of OpenCL's";
const OFFSET: &str = "an image must not be accessed with ConstOffset";
const COORDINATE: &str = "an image's coordinate must have the type that the environment gives it";
const TEXEL: &str = "an image's texel must have the type that the environment gives it";

impl Audit<'_> {
    pub(super) fn images(&mut self) {
        let module = self.module;
        for instruction in module.instructions() {
            match instruction.op {
                Op::TypeImage => self.image_type(instruction),
                Op::ImageRead | Op::ImageSampleExplicitLod | Op::ImageWrite => self.image_access(instruction),
                _ => {}
            }
        }
    }

    fn image_type(&mut self, image: &Instruction) {
        let [depth, arrayed, multisampled, sampled, format] = [2, 3, 4, 5, 6].map(|index| image.word(index));
        let is_2d = image.word(1) == Dim::Dim2D as u32;
        let has_void = self.module.ty(image.word(0)) == Type::Void;
        let may_be_arrayed = is_2d || image.word(1) == Dim::Dim1D as u32;
        let faults = [
            (!has_void, "has a Sampled Type", "requires OpTypeVoid there"),
            (coordinate_lanes(image).is_none(), "is not 1D, 2D, 3D or Buffer", "has only those"),
            (depth > 1, "leaves its Depth open", "requires 0 or 1"),
            (depth == 1 && !is_2d, "has Depth and is not 2D", "has only 2D depth images"),
            (arrayed != 0 && !may_be_arrayed, "is Arrayed and is not 1D or 2D", "has only 1D and 2D image arrays"),
            // cl_khr_gl_msaa_sharing adds the 2D ones, and a module does not declare it.
            (multisampled != 0 && !is_2d, "is multisampled and is not 2D", "has only 2D multisampled images"),
            (sampled != 0, "has a Sampled operand that is not 0", "requires 0"),
            (format != 0, "has an Image Format", "requires Unknown"),
            (image.operands.len() < 8, "has no Access Qualifier", "requires one"),
        ];
        for (_, found, wanted) in faults.into_iter().filter(|fault| fault.0) {
            self.report(TYPE, format!("an image type {found}"), wanted);
        }
    }

    fn image_access(&mut self, access: &Instruction) {
        let (module, name, is_write) = (self.module, access.name(), access.op == Op::ImageWrite);
        if access.word(2 + usize::from(is_write)) & ImageOperands::CONST_OFFSET.bits() != 0 {
            self.report(OFFSET, format!("an {name} has the image operand ConstOffset"), "forbids it");
        }
        let image = match module.def(module.type_of(access.word(0))) {
            Some(sampled) if sampled.op == Op::TypeSampledImage => module.def(sampled.word(0)),
            image => image,
        };
        let Some(image) = image.filter(|image| image.op == Op::TypeImage) else { return };
        // SYCL's bindless images have coordinates and texels of any length.
        let report = |audit: &mut Self, rule, found: String, wanted: String| {
            if !audit.is_excused_by(Capability::BindlessImagesINTEL) {
                audit.report(rule, found, wanted);
            }
        };

        let coordinate = module.type_of(access.word(1));
        let (element, lanes) = module.lanes(coordinate);
        let is_number = match module.ty(element) {
            Type::Float { bits: 32 } => !is_write,
            other => other == Type::Int { bits: 32 },
        };
        if let Some(wanted) = coordinate_lanes(image).filter(|&wanted| wanted != lanes || !is_number) {
            let floats = if is_write {
                ""
            } else if wanted == 1 {
                " or float"
            } else {
                " or floats"
            };
            let found = format!("the coordinate of an {name} is {}", self.describe(coordinate));
            report(self, COORDINATE, found, format!("requires {}{floats} there", counted(wanted, "32-bit integer")));
        }

        let texel = if is_write { module.type_of(access.word(2)) } else { access.result_type };
        let (element, lanes) = module.lanes(texel);
        let is_number = matches!(module.ty(element), Type::Int { bits: 32 } | Type::Float { bits: 16 | 32 });
        if !is_number || lanes != 4 && (lanes, image.word(2)) != (1, 1) {
            let wanted = "requires 32-bit integers or 16-bit or 32-bit floats: four, or one for a depth image";
            let found = format!("the texel of an {name} is {}", self.describe(texel));
            report(self, TEXEL, found, wanted.into());
        }
    }
}

/// `None` for a dimensionality that OpenCL lacks.
fn coordinate_lanes(image: &Instruction) -> Option<u32> {
    match (Dim::from_u32(image.word(1))?, image.word(3) != 0) {
        (Dim::Dim1D, false) | (Dim::DimBuffer, _) => Some(1),
        (Dim::Dim1D, true) | (Dim::Dim2D, false) => Some(2),
        (Dim::Dim2D, true) | (Dim::Dim3D, _) => Some(4),
        _ => None,
    }
}
