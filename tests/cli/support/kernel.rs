//! Small modules and launches for the tests of devices.

use std::path::{Path, PathBuf};

/// `kernel void NAME(global uint *data, uint value, local uint *scratch) { *data = RESULT; }`, where `body` computes
/// `%result` from `%value`.
pub struct Kernel<'a> {
    pub name: &'a str,
    pub decorations: &'a str,
    pub declarations: &'a str,
    pub body: &'a str,
}

pub const TYPES: &str = "%void = OpTypeVoid\n%uint = OpTypeInt 32 0\n%unary = OpTypeFunction %uint %uint";
pub const HEADER: &str =
    "OpCapability Addresses\nOpCapability Linkage\nOpCapability Kernel\nOpMemoryModel Physical64 OpenCL";

impl<'a> Kernel<'a> {
    pub fn named(name: &'a str) -> Self {
        Self { name, decorations: "", declarations: "", body: "%result = OpIAdd %uint %value %value" }
    }

    /// Writes `NAME.spvasm`, and `NAME.toml`, which launches it on the numbers 1 to 12 with a value of 16.
    pub fn write(&self, folder: &Path) -> PathBuf {
        let Self { name, decorations, declarations, body } = self;
        let module = format!(
            "{HEADER}
            OpEntryPoint Kernel %kernel \"{name}\"
            {decorations}
            {TYPES}
            %global = OpTypePointer CrossWorkgroup %uint
            %local = OpTypePointer Workgroup %uint
            %signature = OpTypeFunction %void %global %uint %local
            {declarations}
            %kernel = OpFunction %void None %signature
            %data = OpFunctionParameter %global
            %value = OpFunctionParameter %uint
            %scratch = OpFunctionParameter %local
            %entry = OpLabel
            {body}
            OpStore %data %result
            OpReturn
            OpFunctionEnd\n"
        );
        let launch = format!(
            "kernel = '{name}'
            global = [1]
            local = [1]
            arg = [
                {{ kind = 'buffer', type = 'u32', values = [1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12] }},
                {{ kind = 'value', type = 'u32', values = [16] }},
                {{ kind = 'local', bytes = 40 }},
            ]"
        );
        std::fs::write(folder.join(format!("{name}.toml")), launch).unwrap();
        let path = folder.join(format!("{name}.spvasm"));
        std::fs::write(&path, module).unwrap();
        path
    }
}

/// Gives the launch that [`Kernel::write`] wrote another range.
pub fn set_range(launch: &Path, global: &[u32], local: &[u32]) {
    let text = std::fs::read_to_string(launch).unwrap();
    let text = text.replace("global = [1]", &format!("global = {global:?}"));
    std::fs::write(launch, text.replace("local = [1]", &format!("local = {local:?}"))).unwrap();
}
