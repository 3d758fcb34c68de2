//! Reads IGA's listing. A line with any syntax that is not understood becomes [`Op::Unknown`], never a guess.
//!
//! ```text
//! /* [0250] */ (W&~f0.1) add (16|M16) (lt)f1.0 (sat)r3.0<1>:d -r6.2<8;8,1>:w 0x4:uw {I@2} // comment
//! ```

use super::instruction::*;
use super::platform::Platform;
use super::registers::{self, Name};

/// Labels count from `base`, the address of the code. `None` if a line is neither an instruction nor a label.
pub fn listing(text: &str, base: u32, platform: &Platform) -> Option<Vec<Instruction>> {
    let parser = Parser { base, register_bytes: platform.register_bytes };
    let mut instructions = Vec::new();
    for line in text.lines().map(str::trim) {
        let Some(rest) = line.strip_prefix("/* [") else {
            (line.is_empty() || line.ends_with(':') || line.starts_with("//")).then_some(())?;
            continue;
        };
        let (offset, rest) = rest.split_once(']')?;
        let address = base.checked_add(u32::from_str_radix(offset, 16).ok()?)?;
        let (code, comment) = rest.split_once("*/")?.1.split_once("//").unwrap_or((rest.split_once("*/")?.1, ""));
        let (code, options) = code.split_once('{').unwrap_or((code, ""));
        let words: Vec<_> = code.split_whitespace().collect();
        let mut text = words.join(" ");
        // Only the comment says what a message does.
        text.extend(comment.split_once("; ").map(|(_, meaning)| format!("  // {}", meaning.trim())));
        instructions.push(Instruction { address, text, ..parser.instruction(&words, options).unwrap_or_default() });
    }
    Some(instructions)
}

struct Parser {
    base: u32,
    register_bytes: usize,
}

impl Parser {
    fn instruction(&self, words: &[&str], options: &str) -> Option<Instruction> {
        let mut words = words.iter().copied().peekable();
        let mut parsed = Instruction { size: 1, ..Instruction::default() };
        let guard = words.next_if(|word| word.starts_with('(')).map_or(Some(""), in_parentheses)?;
        let name = words.next()?;
        if name == "nop" || ["sync.nop", "sync.allrd", "sync.allwr"].contains(&name) {
            return Some(Instruction { op: Op::Nop, ..parsed });
        }
        if let Some(lanes) = words.next_if(|word| word.contains("|M")) {
            let (size, first) = in_parentheses(lanes)?.split_once("|M")?;
            (parsed.size, parsed.first_channel) = (small(size)?, small(first)?);
            (parsed.size.is_power_of_two() && parsed.first_channel + parsed.size <= 32).then_some(())?;
        }
        for part in guard.split('&').filter(|part| !part.is_empty()) {
            match part {
                "W" => parsed.ignores_mask = true,
                _ => parsed.predicate = Some(predicate(part, &parsed)?),
            }
        }
        if let Some(word) = words.next_if(|word| word.starts_with('(') && !word.starts_with("(sat)")) {
            let (name, register) = word[1..].split_once(')')?;
            parsed.condition = Some((condition(name)?, flag(register, &parsed)?));
        }
        let mut ends_thread = false;
        for option in options.split([',', '}']).map(str::trim) {
            match option {
                "AccWrEn" => parsed.writes_accumulator = true,
                "EOT" => ends_thread = true,
                "" | "Compacted" | "Atomic" | "ExBSO" | "Switch" | "NoPreempt" | "Serialize" | "NoAccSBSet" | "Fwd" => {
                }
                scoreboard => scoreboard.contains(['@', '$']).then_some(())?,
            }
        }
        let operands: Vec<_> = words.collect();
        match name.strip_prefix("send.") {
            Some(unit) => self.send(unit, &operands, ends_thread, &mut parsed)?,
            None if ends_thread => return None,
            None => self.operation(name, &operands, &mut parsed)?,
        }
        Some(parsed)
    }

    fn operation(&self, name: &str, operands: &[&str], parsed: &mut Instruction) -> Option<()> {
        let source_count;
        (parsed.op, source_count) = operation(name)?;
        match (parsed.op, operands) {
            (Op::WaitForBarrier, ["null" | "0x0"]) => {}
            (Op::Flow(flow), _) => {
                for (index, word) in operands.iter().enumerate() {
                    match word.strip_prefix('L') {
                        Some(offset) => parsed.labels.push(self.base.checked_add(offset.parse().ok()?)?),
                        None if index == 0 && matches!(flow, Flow::Call | Flow::Calla) => {
                            parsed.destination = self.operand(word, 2)?;
                        }
                        None => parsed.sources.push(self.operand(word, 2)?),
                    }
                }
                let takes_register = matches!(flow, Flow::Call | Flow::Calla | Flow::Ret);
                let is_complete = parsed.labels.len() + parsed.sources.len() == source_count;
                (is_complete && (takes_register || parsed.sources.is_empty())).then_some(())?;
            }
            (Op::Alu(_) | Op::Math(_) | Op::Macro(_) | Op::Dpas { .. }, [destination, sources @ ..]) => {
                let plain = destination.strip_prefix("(sat)");
                parsed.saturates = plain.is_some();
                parsed.destination = self.operand(plain.unwrap_or(destination), parsed.size)?;
                let sources = sources.iter().map(|word| self.operand(word, parsed.size));
                parsed.sources = sources.collect::<Option<_>>()?;
                let is_place =
                    matches!(parsed.destination.place, Place::Null | Place::Direct(..) | Place::Indirect { .. });
                let is_packed = |operand: &Operand| operand.ty.bits() < 8 || operand.ty == Type::Tf32;
                let is_typed = matches!(parsed.op, Op::Dpas { .. })
                    || !parsed.sources.iter().chain([&parsed.destination]).any(is_packed);
                (parsed.sources.len() == source_count && is_place && is_typed).then_some(())?;
            }
            _ => return None,
        }
        Some(())
    }

    /// `DESTINATION SOURCE [SOURCE[:LENGTH]] [OFFSET:]EXTENDED DESCRIPTOR`
    fn send(&self, unit: &str, operands: &[&str], ends_thread: bool, parsed: &mut Instruction) -> Option<()> {
        let unit = match unit {
            "ugm" | "ugml" => Unit::Ugm,
            "slm" => Unit::Slm,
            "tgm" => Unit::Tgm,
            "dc0" => Unit::Dc0,
            "dc1" => Unit::Dc1,
            "dcro" => Unit::Dcro,
            "smpl" => Unit::Sampler,
            "gtwy" => Unit::Gateway,
            "ts" => Unit::ThreadSpawner,
            _ => return None,
        };
        let (destination, first, second, extended, descriptor) = match *operands {
            [destination, first, second, extended, descriptor] => (destination, first, second, extended, descriptor),
            [destination, first, extended, descriptor] => (destination, first, "null", extended, descriptor),
            _ => return None,
        };
        let (extended, extended_at) = match extended.split_once("a0.") {
            Some((offset, index)) => {
                let offset = offset.strip_suffix(':').map_or(offset.is_empty().then_some(0), number)?;
                (offset, Some(registers::ADDRESS + 4 * small(index).filter(|index| *index < 8)?))
            }
            None => (number(extended)?, None),
        };
        let (second, second_length) = match second.split_once(':') {
            Some((second, length)) => (second, small(length)?),
            None if second == "null" => (second, 0),
            None => (second, extended_at.is_none().then_some(extended as usize >> 6 & 31)?),
        };
        parsed.destination = self.operand(destination, 1)?;
        parsed.sources = [first, second].iter().map(|word| self.operand(word, 1)).collect::<Option<_>>()?;
        let (descriptor, extended) = (number(descriptor)? as u32, extended as u32);
        parsed.op = Op::Send(Send { unit, descriptor, extended, extended_at, second_length, ends_thread });
        Some(())
    }

    /// `[-|~][(abs)]REGISTER[<REGION>][:TYPE]`, or `NUMBER:TYPE`.
    fn operand(&self, word: &str, lanes: usize) -> Option<Operand> {
        let (word, ty) = word.rsplit_once(':').unwrap_or((word, "ud"));
        if let Some(bits) = number(word) {
            let (place, ty) = match ty {
                "v" => (Place::Nibbles(bits as u32), Type::W),
                "uv" => (Place::Nibbles(bits as u32), Type::Uw),
                _ => (Place::Immediate(bits), type_named(ty).filter(|ty| !ty.is_float() || word.starts_with("0x"))?),
            };
            return Some(Operand { place, ty, ..Operand::default() });
        }
        let (positive, ty) = (word.strip_prefix(['-', '~']), type_named(ty)?);
        let plain = positive.unwrap_or(word).strip_prefix("(abs)");
        let operand =
            Operand { ty, is_negated: positive.is_some(), is_absolute: plain.is_some(), ..Operand::default() };
        let word = plain.or(positive).unwrap_or(word);
        let (register, (region, each_row)) = match word.split_once('<') {
            Some((register, rest)) => (register, region(rest.strip_suffix('>')?)?),
            None => (word, (Region::with_stride(1), false)),
        };
        if register == "null" {
            return Some(operand);
        }
        if let Some(inside) = register.strip_prefix("r[").and_then(|rest| rest.strip_suffix(']')) {
            if let Some(index) = inside.strip_prefix("s0.") {
                let at = registers::SCALAR + small(index).filter(|index| *index < 32)?;
                return Some(Operand { place: Place::Gathered(at), ..operand });
            }
            let (index, offset) = inside.strip_prefix("a0.")?.split_once(',').unwrap_or((&inside[3..], "0"));
            let address_at = registers::ADDRESS + 2 * small(index).filter(|index| *index < 16)?;
            let offset = offset.parse::<i16>().ok()?.into();
            return Some(Operand { place: Place::Indirect { address_at, offset, region, each_row }, ..operand });
        }
        let (register, part) = register.split_once('.').unwrap_or((register, "0"));
        let (element, extension) = match part.strip_prefix("mme") {
            Some(index) => (0, Some(small(index).filter(|index| *index < 8)?)),
            None if part == "nomme" => (0, None),
            None => (small(part)?, None),
        };
        let Name { start, end } = Name::of(register, self.register_bytes)?;
        let at = start + element * ty.bytes();
        let last = at + ((0..lanes).map(|lane| region.element(lane)).max()? + 1) * ty.bytes();
        // An operand that spans more than two registers breaks the rules of regions.
        (!each_row && last <= end && last <= start + 2 * self.register_bytes).then_some(())?;
        Some(Operand { place: Place::Direct(at, region), extension, ..operand })
    }
}

/// With its number of sources or labels.
fn operation(name: &str) -> Option<(Op, usize)> {
    use Alu::*;
    if let Some(table) = name.strip_prefix("bfn.") {
        return Some((Op::Alu(Bfn(number(table)?.try_into().ok()?)), 3));
    }
    if let Some(shape) = name.strip_prefix("dpas.") {
        let (depth, rows) = shape.split_once('x')?;
        let [depth, rows] = [depth, rows].map(|count| small(count).filter(|count| (1..=8).contains(count)));
        return Some((Op::Dpas { depth: depth?, rows: rows? }, 3));
    }
    Some(match name {
        "mov" => (Op::Alu(Mov), 1),
        "not" => (Op::Alu(Not), 1),
        "bfrev" => (Op::Alu(Bfrev), 1),
        "cbit" => (Op::Alu(Cbit), 1),
        "fbh" => (Op::Alu(Fbh), 1),
        "fbl" => (Op::Alu(Fbl), 1),
        "lzd" => (Op::Alu(Lzd), 1),
        "frc" => (Op::Alu(Frc), 1),
        "rndd" => (Op::Alu(Rndd), 1),
        "rnde" => (Op::Alu(Rnde), 1),
        "rndu" => (Op::Alu(Rndu), 1),
        "rndz" => (Op::Alu(Rndz), 1),
        "add" => (Op::Alu(Add), 2),
        "addc" => (Op::Alu(Addc), 2),
        "subb" => (Op::Alu(Subb), 2),
        "avg" => (Op::Alu(Avg), 2),
        "mul" => (Op::Alu(Mul), 2),
        "mac" => (Op::Alu(Mac), 2),
        "mach" => (Op::Alu(Mach), 2),
        "macl" => (Op::Alu(Macl), 2),
        "and" => (Op::Alu(And), 2),
        "or" => (Op::Alu(Or), 2),
        "xor" => (Op::Alu(Xor), 2),
        "shl" => (Op::Alu(Shl), 2),
        "shr" => (Op::Alu(Shr), 2),
        "asr" => (Op::Alu(Asr), 2),
        "rol" => (Op::Alu(Rol), 2),
        "ror" => (Op::Alu(Ror), 2),
        "bfi1" => (Op::Alu(Bfi1), 2),
        "cmp" => (Op::Alu(Cmp), 2),
        "sel" => (Op::Alu(Sel), 2),
        "math.iqot" => (Op::Alu(Iqot), 2),
        "math.irem" => (Op::Alu(Irem), 2),
        "add3" => (Op::Alu(Add3), 3),
        "mad" => (Op::Alu(Mad), 3),
        "dp4a" => (Op::Alu(Dp4a), 3),
        "bfe" => (Op::Alu(Bfe), 3),
        "bfi2" => (Op::Alu(Bfi2), 3),
        "csel" => (Op::Alu(Csel), 3),
        "math.cos" => (Op::Math(Math::Cos), 1),
        "math.exp" => (Op::Math(Math::Exp), 1),
        "math.inv" => (Op::Math(Math::Inv), 1),
        "math.log" => (Op::Math(Math::Log), 1),
        "math.rsqt" => (Op::Math(Math::Rsqt), 1),
        "math.sin" => (Op::Math(Math::Sin), 1),
        "math.sqt" => (Op::Math(Math::Sqt), 1),
        "math.rsqtm" => (Op::Macro(Macro::Rsqtm), 1),
        "math.invm" => (Op::Macro(Macro::Invm), 2),
        "madm" => (Op::Macro(Macro::Madm), 3),
        "goto" => (Op::Flow(Flow::Goto), 2),
        "goto.b" => (Op::Flow(Flow::GotoBack), 2),
        "join" => (Op::Flow(Flow::Join), 1),
        "if" => (Op::Flow(Flow::If), 2),
        "else" => (Op::Flow(Flow::Else), 2),
        "endif" => (Op::Flow(Flow::Endif), 1),
        "while" => (Op::Flow(Flow::While), 1),
        "break" => (Op::Flow(Flow::Break), 2),
        "cont" => (Op::Flow(Flow::Cont), 2),
        "jmpi" => (Op::Flow(Flow::Jmpi), 1),
        "call" => (Op::Flow(Flow::Call), 1),
        "calla" => (Op::Flow(Flow::Calla), 1),
        "ret" => (Op::Flow(Flow::Ret), 1),
        "sync.bar" => (Op::WaitForBarrier, 0),
        _ => return None,
    })
}

fn type_named(name: &str) -> Option<Type> {
    use Type::*;
    let names = ["ub", "b", "uw", "w", "ud", "d", "uq", "q", "hf", "bf", "f", "df", "tf32", "u4", "s4", "u2", "s2"];
    let types = [Ub, B, Uw, W, Ud, D, Uq, Q, Hf, Bf, F, Df, Tf32, U4, S4, U2, S2];
    names.iter().position(|known| *known == name).map(|index| types[index])
}

fn condition(name: &str) -> Option<Condition> {
    use Condition::*;
    let all = [("eq", Eq), ("ne", Ne), ("lt", Lt), ("le", Le), ("gt", Gt), ("ge", Ge), ("eo", EarlyOut)];
    all.into_iter().find(|(known, _)| *known == name).map(|(_, condition)| condition)
}

/// The region, and whether each of its rows has an address of its own.
fn region(text: &str) -> Option<(Region, bool)> {
    let numbers: Vec<_> = text.split([';', ',']).map(small).collect::<Option<_>>()?;
    let (region, each_row) = match (&numbers[..], text.contains(';')) {
        (&[stride], _) => (Region::with_stride(stride), false),
        (&[vertical, width, horizontal], true) => (Region { vertical, width, horizontal }, false),
        (&[width, horizontal], false) => (Region { vertical: 0, width, horizontal }, true),
        // With three sources, the width is what makes the rows follow one another.
        (&[vertical, 0], true) => (Region::with_stride(vertical), false),
        (&[vertical, horizontal], true) if vertical >= horizontal => (Region::with_stride(horizontal), false),
        _ => return None,
    };
    region.width.is_power_of_two().then_some((region, each_row))
}

/// `[~]f0.1[.any16h]`
fn predicate(text: &str, instruction: &Instruction) -> Option<Predicate> {
    let positive = text.strip_prefix('~');
    let (register, control) = positive.unwrap_or(text).split_at_checked(4)?;
    let (needs_all, group) = match control.split_at_checked(4) {
        None if control.is_empty() => (false, 1),
        Some((kind @ (".any" | ".all"), "")) => (kind == ".all", instruction.size),
        Some((kind @ (".any" | ".all"), width)) => (kind == ".all", small(width.strip_suffix('h')?)?),
        _ => return None,
    };
    let flag = flag(register, instruction).filter(|flag| group.is_power_of_two() && flag % 32 + group <= 32)?;
    Some(Predicate { flag, is_inverted: positive.is_some(), group, needs_all })
}

/// The first bit of `f0.1`, among those of all flags.
fn flag(text: &str, instruction: &Instruction) -> Option<usize> {
    let (register, half) = text.strip_prefix('f')?.split_once('.')?;
    let (register, start) = (small(register).filter(|register| *register < 4)?, 16 * small(half)?);
    (start + instruction.first_channel + instruction.size <= 32).then_some(32 * register + start)
}

fn in_parentheses(word: &str) -> Option<&str> {
    word.strip_prefix('(')?.strip_suffix(')')
}

fn small(text: &str) -> Option<usize> {
    text.parse::<u8>().ok().map(usize::from)
}

fn number(text: &str) -> Option<u64> {
    let magnitude = text.strip_prefix('-').unwrap_or(text);
    let bits = magnitude.strip_prefix("0x").map_or(magnitude.parse().ok(), |hex| u64::from_str_radix(hex, 16).ok())?;
    Some(if text.starts_with('-') { bits.wrapping_neg() } else { bits })
}
