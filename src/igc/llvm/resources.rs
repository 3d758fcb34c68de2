//! What IGC's metadata says about a kernel's memory, which the code spells out once code generation has placed it.

use super::metadata::{key, number};
use super::{Cursor, Ir};

/// The kind of surface that a buffer gets.
const BUFFER_SURFACE: u64 = 1;

/// Old releases do not keep their metadata current from pass to pass, so this is read from the final dump.
#[derive(Clone, Default)]
pub struct Resources {
    /// For each work-item.
    pub private_bytes: u64,
    /// Whether a private address is an offset into the hardware thread's scratch space.
    pub uses_scratch: bool,
    /// Each entry of the binding table, with the index of the parameter whose buffer it is.
    pub bindings: Vec<(u64, usize)>,
    /// The sub-group size of the machine code, if it is known. The metadata does not say.
    pub lanes: Option<u32>,
}

impl<'a> Ir<'a> {
    pub fn resources(&self, kernel: &str) -> Resources {
        let nodes = self.nodes_about(kernel);
        let own = nodes.iter().find_map(|&node| self.field(node, &["privateMemoryPerWI"]));
        let with_callees = self.map("PrivateMemoryPerFG").into_iter().find(|&(function, _)| function == kernel);
        let binding = |&node: &Cursor<'a>| {
            let parameter = key(node).strip_prefix("argAllocMDListVec[")?.trim_end_matches(']').parse().ok()?;
            self.field(node, &["type"]).filter(|&kind| kind == BUFFER_SURFACE)?;
            Some((self.field(node, &["indexType"])?, parameter))
        };
        let scratch = self.named("UseScratchSpacePrivateMemory");
        Resources {
            private_bytes: own.max(with_callees.map(|(_, bytes)| bytes)).unwrap_or(0),
            uses_scratch: scratch.is_some_and(|node| node.tokens().any(|token| token == "true")),
            bindings: nodes.iter().filter_map(binding).collect(),
            lanes: None,
        }
    }

    /// The size of the kernel's own local variables, which the local arguments follow.
    pub fn local_bytes(&self, kernel: &str) -> u64 {
        self.nodes_about(kernel).into_iter().find_map(|node| self.field(node, &["localSize"])).unwrap_or(0)
    }

    /// For each implicit parameter, in order: the parameter that it says something about, if there is one.
    pub fn implicit_subjects(&self, kernel: &str) -> Vec<Option<usize>> {
        let is_list = |&node: &Cursor| matches!(key(node).as_str(), "implicitArgInfoList" | "implicit_arg_desc");
        let entries = self.nodes_about(kernel).into_iter().find(is_list).into_iter().flat_map(|it| self.children(it));
        entries.map(|entry| Some(self.field(entry, &["explicitArgNum", "explicit_arg_num"])? as usize)).collect()
    }

    /// Each variable in the program's constant or global buffer, with its offset there. The strings of `printf` lie
    /// in a third buffer.
    pub fn program_variables(&self) -> Vec<(&'a str, u64)> {
        let strings = self.named("stringConstants").into_iter().flat_map(|list| self.children(list));
        let strings: Vec<_> = strings.filter_map(symbol).collect();
        let mut variables = self.map("inlineProgramScopeOffsets");
        variables.retain(|(variable, _)| !strings.contains(variable));
        variables
    }

    /// The node with a key that only one has.
    fn named(&self, wanted: &str) -> Option<Cursor<'a>> {
        self.metadata.values().copied().find(|&node| key(node) == wanted)
    }

    /// A map from symbols to numbers, whose node lists each key before its value.
    fn map(&self, name: &str) -> Vec<(&'a str, u64)> {
        let nodes: Vec<_> = self.named(name).into_iter().flat_map(|node| self.children(node)).collect();
        nodes.as_chunks().0.iter().filter_map(|&[key, value]| Some((symbol(key)?, number(value)?))).collect()
    }
}

fn symbol(node: Cursor<'_>) -> Option<&str> {
    node.tokens().find(|token| token.starts_with('@'))
}
