//! Rewrites what optimised IR has and llvm-spirv 15 refuses, or turns into an invalid module.

use std::collections::HashMap;
use std::sync::LazyLock;

use regex::{Captures, Regex};

macro_rules! pattern {
    ($name:ident, $text:expr) => {
        static $name: LazyLock<Regex> = LazyLock::new(|| Regex::new($text).unwrap());
    };
}

pattern!(FREEZE, r"= freeze (.+) (%[0-9]+)");
pattern!(SELECT, r"%([0-9]+) = select i1 (%[0-9]+), <([0-9]+) x");
pattern!(LOOP_HINT, r", !llvm.loop ![0-9]+");
pattern!(NO_WRAP, r"(%[0-9]+)( = [a-z]+)(?: n[su]w)+");
pattern!(FUNCTION, r"(?m)^(define .*\{\n)((?s:.*?))\n\}");
pattern!(NUMBERED, r"(?m)(%|^)([0-9]+)");
pattern!(DEFINITION, r"(?m)^(?:  %)?([0-9]+)(?::| =)");
pattern!(SUCCESSOR, r"label %([0-9]+)");

/// The IR's values must have no names.
pub fn mend(ir: &str) -> String {
    let ir = FUNCTION.replace_all(ir, |function: &Captures| {
        let (head, blocks) = (&function[1], Vec::from_iter(function[2].split("\n\n")));
        // SPIR-V wants the variables first.
        let (variables, rest): (Vec<_>, Vec<_>) = blocks[0].lines().partition(|line| line.contains(" = alloca "));
        let mut order = Vec::new();
        add_in_post_order(blocks[0], &mut blocks[1..].to_vec(), &mut order);
        let body = [variables, rest, order.into_iter().rev().skip(1).collect()].concat().join("\n");
        // A value that a phi names before its definition would be decorated twice.
        let body = NO_WRAP.replace_all(&body, |found: &Captures| {
            let is_in_phi = body.contains(&format!("[ {},", &found[1]));
            if is_in_phi { format!("{}{}", &found[1], &found[2]) } else { found[0].into() }
        });
        // The parameters and the first block come before.
        format!("{head}{}\n}}", renumber(&body, NUMBERED.find_iter(head).count() + 1))
    });
    let ir = FREEZE.replace_all(&ir, "= bitcast $1 $2 to $1");
    // These become misplaced merge instructions.
    let ir = LOOP_HINT.replace_all(&ir, "");
    // Before SPIR-V 1.4, a choice between vectors needs a vector of conditions.
    let select = "%one$1 = insertelement <$3 x i1> undef, i1 $2, i32 0
  %all$1 = shufflevector <$3 x i1> %one$1, <$3 x i1> undef, <$3 x i32> zeroinitializer
  %$1 = select <$3 x i1> %all$1, <$3 x";
    SELECT.replace_all(&ir, select).into_owned()
}

/// The reverse of this order has each block after those that dominate it, as SPIR-V demands.
fn add_in_post_order<'a>(block: &'a str, unseen: &mut Vec<&'a str>, order: &mut Vec<&'a str>) {
    let labels: Vec<_> = SUCCESSOR.captures_iter(block).map(|found| format!("{}:", &found[1])).collect();
    for label in labels.iter().rev() {
        if let Some(at) = unseen.iter().position(|block| block.starts_with(label)) {
            add_in_post_order(unseen.remove(at), unseen, order);
        }
    }
    order.push(block);
}

/// LLVM wants values and blocks numbered in the order of the text.
fn renumber(body: &str, first: usize) -> String {
    let numbers: HashMap<_, _> = DEFINITION.captures_iter(body).map(|found| found[1].to_owned()).zip(first..).collect();
    let renumbered = NUMBERED.replace_all(body, |found: &Captures| match numbers.get(&found[2]) {
        Some(number) => format!("{}{number}", &found[1]),
        None => found[0].into(),
    });
    renumbered.into_owned()
}
