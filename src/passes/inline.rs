//! Moves a function's body into its only caller.

use rustc_hash::FxHashMap;

use super::{Apply, Edit, Odds, Pass};

use crate::spirv::{Function, Id, Instruction, Module, NO_ID, Op, Operand, Patch};

pub const INLINE: Pass = Pass::new(
    "inline",
    "inline a function that is called once; when stuck, copy one for one of its calls",
    Odds::Bold,
    |scene| {
        let mut edits = scene.each_function(|function| only_call(scene.module(), function).is_some());
        edits.iter_mut().for_each(|edit| edit.weight = 1);
        edits
    },
    Apply::Together(inline),
)
.keeping_the_work();

fn only_call(module: &Module, callee: &Function) -> Option<usize> {
    let mut uses = module.dependents(callee.id);
    let (call, user) = uses.next().filter(|_| uses.next().is_none())?;
    (user.op == Op::FunctionCall && module.has_free_signature(callee) && can_inline(module, callee, call))
        .then_some(call)
}

pub fn can_inline(module: &Module, callee: &Function, call: usize) -> bool {
    let Some((caller, block)) = module.block_at(call).filter(|(caller, _)| caller.id != callee.id) else {
        return false;
    };
    let (inner, outer) = (module.flow(callee), module.flow(caller).roles[block]);
    let is_return = |&block: &usize| matches!(module[callee.blocks[block].terminator].op, Op::Return | Op::ReturnValue);
    let returns: Vec<usize> = (0..callee.blocks.len()).filter(is_return).collect();
    let splits_loop_header = outer.header.is_some_and(|construct| construct.continue_target.is_some());
    match returns[..] {
        _ if callee.blocks.is_empty() => false,
        [0] if callee.blocks.len() == 1 => true,
        _ if splits_loop_header => false,
        [only] => inner.roles[only].within.is_none() && inner.is_reachable(only) || !module.is_structured(),
        _ => !module.is_structured(),
    }
}

fn inline(patch: &mut Patch, edits: &[Edit]) {
    let module = patch.module;
    let callees = edits.iter().filter_map(|edit| module.function_at(edit.position));
    let mut sites: Vec<(usize, &Function)> =
        callees.filter_map(|callee| Some((only_call(module, callee)?, callee))).collect();
    sites.sort_by_key(|&(call, _)| call);

    // A call splits its block, whose successors must then name the last piece.
    let rests: Vec<Id> = sites.iter().map(|_| patch.fresh_id()).collect();
    let mut last_pieces: FxHashMap<Id, Id> = FxHashMap::default();
    let is_straight = |callee: &Function| match &callee.blocks[..] {
        [only] => !matches!(module[only.terminator].op, Op::Unreachable | Op::Kill),
        _ => false,
    };
    for (&(call, callee), &rest) in sites.iter().zip(&rests) {
        if let Some((caller, block)) = module.block_at(call).filter(|_| !is_straight(callee)) {
            last_pieces.insert(caller.blocks[block].label, rest);
        }
    }
    for (&label, &piece) in &last_pieces {
        for (phi, _) in module.users(label).filter(|(_, user)| user.op == Op::Phi) {
            patch.edit(phi).map_uses(|id| if id == label { piece } else { id });
        }
    }

    for (&(call, callee), &rest) in sites.iter().zip(&rests) {
        let entry = &callee.blocks[0];
        for (&parameter, argument) in callee.parameters.iter().zip(module[call].words_from(1)) {
            patch.substitute(parameter, argument);
        }
        patch.remove_all((callee.span.start..entry.span.start).chain([callee.span.end - 1]));
        if let Some(caller) = module.function_at(call) {
            patch.reshape(caller.id);
        }
        if is_straight(callee) {
            patch.relocate(entry.body(), call);
            if module[entry.terminator].op == Op::ReturnValue {
                patch.substitute(call, module[entry.terminator].word(0));
            }
            patch.remove_all([entry.span.start, call].into_iter().chain(entry.terminator..entry.span.end));
            continue;
        }
        patch.insert(call, Instruction::new(Op::Branch, NO_ID, NO_ID, [Operand::Id(entry.label)]));
        patch.relocate(entry.span.start..callee.span.end - 1, call);
        patch.insert(call, Instruction::new(Op::Label, NO_ID, rest, []));
        let mut incoming = Vec::new();
        for block in
            callee.blocks.iter().filter(|block| matches!(module[block.terminator].op, Op::Return | Op::ReturnValue))
        {
            let from = last_pieces.get(&block.label).copied().unwrap_or(block.label);
            incoming.extend(module[block.terminator].ids().flat_map(|value| [value, from]).map(Operand::Id));
            patch.rewrite(block.terminator, Op::Branch, [Operand::Id(rest)]);
        }
        match incoming[..] {
            [] => patch.remove(call),
            [only, _] => patch.substitute(call, only.word()),
            _ => patch.rewrite(call, Op::Phi, incoming),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::passes::testing::*;

    #[needs::executable("spirv-as")]
    #[test]
    fn a_body_takes_the_place_of_its_call() {
        assert_eq!(
            code(&kernel(CALL).declaring(HELPER).after(&INLINE, 0)),
            "f0: L0: v0 = Not p1; Store p0 v0; Return;"
        );
    }
}
