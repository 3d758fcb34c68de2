//! Whether a dump is valid SSA. Release builds of IGC do not check, so a pass that breaks the IR goes unnoticed until a
//! later one acts on it.

use rustc_hash::{FxHashMap, FxHashSet};

use super::{Block, Cursor, Function, Ir};
use crate::spirv::Dominators;

impl<'a> Ir<'a> {
    pub fn has_broken_function(&self) -> bool {
        self.definitions.keys().any(|symbol| self.function(symbol).is_ok_and(|function| function.is_broken()))
    }

    /// Whether the kernel or a function that it names is.
    pub fn is_broken(&self, kernel: &'a str) -> bool {
        let (mut pending, mut seen) = (vec![kernel], FxHashSet::from_iter([kernel]));
        while let Some(symbol) = pending.pop() {
            let Ok(function) = self.function(symbol) else { continue };
            if function.is_broken() {
                return true;
            }
            pending.extend(Cursor::new(function.body).tokens().filter(|it| self.defines(it) && seen.insert(it)));
        }
        false
    }
}

impl Function<'_> {
    /// Whether it has a use that its definition does not dominate, a phi that disagrees with its predecessors, a value
    /// that was deleted, or an integer of no bits.
    fn is_broken(&self) -> bool {
        self.body.contains("<badref>") || self.body.contains(" i0 ") || is_broken(&self.blocks)
    }
}

fn is_broken(blocks: &[Block]) -> bool {
    let indices: FxHashMap<&str, usize> = blocks.iter().map(|block| block.label.as_str()).zip(0..).collect();
    let successors = blocks.iter().map(|block| block.successors().map(|label| indices.get(label).copied()).collect());
    let Some(successors) = successors.collect::<Option<Vec<Vec<usize>>>>().filter(|all| !all.is_empty()) else {
        return !blocks.is_empty();
    };
    let mut predecessors = vec![Vec::new(); blocks.len()];
    for (from, targets) in successors.iter().enumerate() {
        targets.iter().for_each(|&to| predecessors[to].push(from));
    }
    let dominators = Dominators::new(&successors, &predecessors, 0);
    let lines = || {
        (0..blocks.len())
            .flat_map(|block| (0..).zip(&blocks[block].instructions).map(move |(row, line)| ((block, row), *line)))
    };
    let definitions: FxHashMap<&str, (usize, usize)> =
        lines().map(|(place, line)| (Cursor::new(line).take(), place)).collect();
    let is_missing = |name: &str, (block, row): (usize, usize)| match definitions.get(name) {
        Some(&(home, at)) if name.starts_with('%') && dominators.reaches(block) => match home == block {
            true => at >= row,
            false => !dominators.reaches(home) || !dominators.dominates(home, block),
        },
        _ => false,
    };
    lines().filter(|((block, _), _)| dominators.reaches(*block)).any(|(place, line)| {
        let tokens: Vec<_> =
            Cursor::new(line).tokens().skip(1).take_while(|it| !matches!(*it, "metadata" | ";")).collect();
        if !tokens.starts_with(&["=", "phi"]) {
            return tokens.iter().any(|token| is_missing(token, place));
        }
        // Each `[ value, %block ]`, where a constant value may be of several tokens.
        let pairs = tokens.windows(4).filter(|window| window[1] == "," && window[3] == "]");
        let incoming: Vec<_> = pairs.filter_map(|pair| Some((pair[0], *indices.get(pair[2])?))).collect();
        let parents: FxHashSet<_> = incoming.iter().map(|(_, from)| from).collect();
        parents != predecessors[place.0].iter().collect()
            || incoming.iter().any(|&(value, from)| is_missing(value, (from, usize::MAX)))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    const LOOP: &str = r#"target datalayout = "e"
define void @kernel(i32 %n) {
  call void @callee(i32 %n)
  ret void
}
define void @callee(i32 %n) {
entry:
  br label %head
head:
  %i = phi i32 [ 0, %entry ], [ %next, %body ]
  %more = icmp slt i32 %i, %n
  br i1 %more, label %body, label %exit
body:
  %next = add i32 %i, 1
  br label %head
exit:
  %last = add i32 %i, 2
  ret void
}
"#;

    #[test]
    fn each_use_needs_a_definition_above_it_and_each_phi_its_predecessors() {
        let is_broken = |from, to| Ir::new(&LOOP.replace(from, to)).unwrap().is_broken("@kernel");
        assert!(!is_broken("%i, 2", "%i, 3"));
        assert!(is_broken("%i, 2", "%next, 2"));
        assert!(is_broken("%i, 1", "%next, 1"));
        assert!(is_broken("[ 0, %entry ]", "[ %next, %entry ]"));
        assert!(is_broken("[ 0, %entry ], ", ""));
    }
}
