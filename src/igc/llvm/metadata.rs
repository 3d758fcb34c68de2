//! What IGC's metadata says about a kernel's arguments. Older releases spell the keys differently.

use super::{Cursor, Ir, unescape};

/// IGC's nodes about one kernel lie well within this depth.
const MAX_DEPTH: u32 = 6;

/// IGC marks a local address that could otherwise equal null with a bit above these.
pub const LOCAL_OFFSET_MASK: u64 = 0x0fff_ffff;

/// A place in one of the tables of images and samplers that a kernel has, unless it is bindless.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Slot {
    /// As the metadata numbers them: written images, read images and samplers, from 1.
    table: u64,
    index: u64,
}

const SAMPLERS: u64 = 3;

impl Slot {
    /// From the two halves of an address space's number.
    pub fn of(kind: u32, index: u64) -> Option<Self> {
        Some(Self { table: [2, 3, 9].iter().position(|&own| own == kind)? as u64 + 1, index })
    }
}

impl<'a> Ir<'a> {
    pub fn slot_of(&self, kernel: &str, argument: usize) -> Option<Slot> {
        let node =
            self.nodes_about(kernel).into_iter().find(|&node| key(node) == format!("argAllocMDListVec[{argument}]"))?;
        Some(Slot { table: self.field(node, &["type"])?, index: self.field(node, &["indexType"])? })
    }

    /// The value in OpenCL C of the constant sampler in this slot.
    pub fn constant_sampler(&self, kernel: &str, slot: Slot) -> Option<u64> {
        let is_there = |&node: &Cursor<'a>| {
            key(node).starts_with("inlineSamplersMDVec") && self.field(node, &["index"]) == Some(slot.index)
        };
        self.field(
            self.nodes_about(kernel).into_iter().find(is_there).filter(|_| slot.table == SAMPLERS)?,
            &["m_Value"],
        )
    }

    /// For each of the kernel's `const_reg` parameters: the by-value argument that it is a field of, and its offset.
    pub fn struct_fields(&self, kernel: &str) -> Vec<(usize, u64)> {
        let field = |node| {
            let argument = self.field(node, &["explicitArgNum", "explicit_arg_num"])?;
            Some((argument as usize, self.field(node, &["structArgOffset", "struct_arg_offset"])?))
        };
        self.nodes_about(kernel).into_iter().filter_map(field).collect()
    }

    /// A local variable's offset in the kernel's local memory, with any mark.
    pub fn local_address(&self, kernel: &str, variable: &str) -> Option<u64> {
        let names_it = |node: &Cursor<'a>| self.children(*node).any(|child| mentions(child, variable));
        let node = self.nodes_about(kernel).into_iter().find(names_it)?;
        self.field(node, &["m_Offset"])
    }

    /// The sub-group size, if IGC has fixed it.
    pub fn sub_group_size(&self, kernel: &str) -> Option<u32> {
        let sizes = self.nodes_about(kernel).into_iter();
        let mut sizes = sizes.filter_map(|node| self.field(node, &["requiredSubGroupSize", "sub_group_size"]));
        sizes.find(|&size| size > 0)?.try_into().ok()
    }

    /// Whether the release is from 2022 or later, when the metadata gained its part on ray tracing.
    pub fn is_recent(&self) -> bool {
        self.metadata.values().any(|&node| key(node) == "rtInfo")
    }

    /// In the order of their lists.
    pub(super) fn nodes_about(&self, kernel: &str) -> Vec<Cursor<'a>> {
        let mut found = Vec::new();
        for &node in self.metadata.values().filter(|&&node| mentions(node, kernel)) {
            // A map is written as pairs of nodes, `FuncMDMap[N]` with the key and `FuncMDValue[N]` with the value.
            let root = match key(node).strip_prefix("FuncMDMap") {
                Some(index) => self.metadata.values().find(|&&n| key(n).strip_prefix("FuncMDValue") == Some(index)),
                None => Some(&node),
            };
            root.into_iter().for_each(|&root| self.descend(root, 0, &mut found));
        }
        found
    }

    fn descend(&self, node: Cursor<'a>, depth: u32, found: &mut Vec<Cursor<'a>>) {
        if depth < MAX_DEPTH {
            found.push(node);
            self.children(node).for_each(|child| self.descend(child, depth + 1, found));
        }
    }

    pub(super) fn children(&self, node: Cursor<'a>) -> impl Iterator<Item = Cursor<'a>> {
        node.tokens().filter_map(|token| self.metadata.get(token).copied())
    }

    /// `N` in the child `!{!"key", i32 N}`, unless it is negative.
    pub(super) fn field(&self, node: Cursor<'a>, keys: &[&str]) -> Option<u64> {
        number(self.children(node).find(|&child| keys.contains(&key(child).as_str()))?)
    }
}

/// `N` in `!{!"key", i32 N}`, unless it is negative.
pub(super) fn number(node: Cursor) -> Option<u64> {
    let mut after_key = node.tokens().skip_while(|&token| token != ",");
    let (_comma, _type, number) = (after_key.next()?, after_key.next()?, after_key.next()?);
    number.parse().ok()
}

/// `key` in `!{!"key", ...}`.
pub(super) fn key(mut node: Cursor) -> String {
    let (_bang, _brace, key) = (node.take(), node.take(), node.take());
    String::from_utf8_lossy(&unescape(key)).into_owned()
}

fn mentions(node: Cursor, symbol: &str) -> bool {
    node.tokens().any(|token| token == symbol)
}
