//! An index into one of IGC's LLVM dumps. Only what a kernel reaches is ever parsed.

mod cursor;
mod metadata;
mod resources;
mod types;
mod verify;

use anyhow::{Context, Result, ensure};
use rustc_hash::FxHashMap;

pub use cursor::{Cursor, unescape};
pub use metadata::{LOCAL_OFFSET_MASK, Slot};
pub use resources::Resources;
pub use types::{Scalar, Type};

// Address spaces.
pub const PRIVATE: u32 = 0;
pub const GLOBAL: u32 = 1;
pub const CONSTANT: u32 = 2;
pub const LOCAL: u32 = 3;
pub const GENERIC: u32 = 4;
/// From here on, a space names a surface or a kind of surface.
pub const FIRST_SURFACE: u32 = 1 << 16;

/// Names keep their sigil and quotes. Each leads to the text after its `=`.
#[derive(Default)]
pub struct Ir<'a> {
    pub pointer_bits: u32,
    pub globals: FxHashMap<&'a str, Cursor<'a>>,
    types: FxHashMap<&'a str, Cursor<'a>>,
    metadata: FxHashMap<&'a str, Cursor<'a>>,
    /// From after `define` to before the closing brace.
    definitions: FxHashMap<&'a str, &'a str>,
}

pub struct Function<'a> {
    pub returns: Type,
    pub parameters: Vec<Parameter<'a>>,
    /// The entry block is first.
    pub blocks: Vec<Block<'a>>,
    body: &'a str,
}

pub struct Parameter<'a> {
    pub name: &'a str,
    pub ty: Type,
    /// What a `byval` pointer points to.
    pub by_value: Option<Type>,
}

pub struct Block<'a> {
    /// As operands spell it.
    pub label: String,
    pub instructions: Vec<&'a str>,
}

impl<'a> Ir<'a> {
    pub fn new(text: &'a str) -> Result<Self> {
        let mut ir = Self::default();
        let mut rest = text;
        while !rest.is_empty() {
            let end = if rest.starts_with("define ") { "\n}" } else { "\n" };
            let item;
            (item, rest) = rest.split_once(end).unwrap_or((rest, ""));
            ir.index(item)?;
        }
        ensure!(ir.pointer_bits != 0, "a dump that is not a whole module");
        Ok(ir)
    }

    fn index(&mut self, item: &'a str) -> Result<()> {
        let mut cursor = Cursor::new(item);
        let name = cursor.take();
        if name == "define" {
            let function = cursor.tokens().find(|token| token.starts_with('@')).context("a function with no name")?;
            self.definitions.insert(function, &item[name.len()..]);
        } else if name == "target" && cursor.eat("datalayout") {
            self.pointer_bits = pointer_bits(item)?;
        } else if cursor.eat("=") {
            match name.chars().next() {
                Some('%') if cursor.eat("type") => self.types.insert(name, cursor),
                Some('@') => self.globals.insert(name, cursor),
                Some('!') => self.metadata.insert(name, cursor),
                _ => None,
            };
        }
        Ok(())
    }

    /// How the dump spells the function or variable `name`.
    pub fn symbol(&self, name: &str) -> Option<&'a str> {
        self.definitions.keys().chain(self.globals.keys()).copied().find(|symbol| unescape(symbol) == name.as_bytes())
    }

    pub fn defines(&self, symbol: &str) -> bool {
        self.definitions.contains_key(symbol)
    }

    pub fn has_allocas(&self) -> bool {
        self.definitions.values().any(|text| text.contains(" = alloca "))
    }

    pub fn function(&self, symbol: &str) -> Result<Function<'a>> {
        let definition = self.definitions.get(symbol).and_then(|text| text.split_once('\n'));
        let (head, body) = definition.with_context(|| format!("{symbol}, which has no body"))?;
        let mut cursor = Cursor::new(head);
        cursor.words();
        let returns = self.ty(&mut cursor)?;
        let _name = cursor.take();
        cursor.expect("(")?;
        let mut parameters = Vec::new();
        while !cursor.eat(")") {
            let ty = self.ty(&mut cursor)?;
            let by_value = cursor.words().into_iter().find(|word| word.name == "byval");
            let by_value = by_value.map(|mut word| self.ty(&mut word.argument)).transpose()?;
            // Attributes such as `"key"="value"`.
            while cursor.peek().starts_with('"') || cursor.peek() == "=" {
                cursor.take();
            }
            parameters.push(Parameter { name: cursor.take(), ty, by_value });
            cursor.eat(",");
        }
        // An entry block with no name takes the first number that the parameters leave free.
        let numbered = parameters.iter().filter(|p| p.name.bytes().skip(1).all(|byte| byte.is_ascii_digit())).count();
        Ok(Function { returns, parameters, blocks: blocks(body, format!("%{numbered}")), body })
    }
}

impl Function<'_> {
    pub fn uses(&self, name: &str) -> bool {
        Cursor::new(self.body).tokens().any(|token| token == name)
    }
}

impl<'a> Block<'a> {
    pub fn successors(&self) -> impl Iterator<Item = &'a str> + use<'a> {
        let terminator = Cursor::new(self.instructions.last().copied().unwrap_or_default());
        terminator.tokens().zip(terminator.tokens().skip(1)).filter(|pair| pair.0 == "label").map(|pair| pair.1)
    }
}

fn blocks<'a>(body: &'a str, entry: String) -> Vec<Block<'a>> {
    let mut blocks = Vec::new();
    let mut rest = body;
    while !rest.is_empty() {
        // A switch is the one instruction that takes several lines.
        let is_switch = rest.starts_with("  switch ");
        let line;
        (line, rest) = rest.split_once(if is_switch { "\n  ]" } else { "\n" }).unwrap_or((rest, ""));
        let mut cursor = Cursor::new(line);
        let first = cursor.take();
        if !line.starts_with(' ') && cursor.eat(":") {
            blocks.push(Block { label: format!("%{first}"), instructions: Vec::new() });
        } else if line.starts_with(' ') && !first.is_empty() && !first.starts_with(['#', ';']) {
            match blocks.last_mut() {
                Some(block) => block.instructions.push(line),
                None => blocks.push(Block { label: entry.clone(), instructions: vec![line] }),
            }
        }
    }
    blocks
}

/// Refuses a data layout whose address spaces, surfaces aside, differ in pointer size.
fn pointer_bits(layout: &str) -> Result<u32> {
    let is_surface = |entry: &str| entry.split(':').next().and_then(|it| it.parse().ok()) >= Some(FIRST_SURFACE);
    let entries = layout.split(['-', '"']).filter_map(|entry| entry.strip_prefix('p')).filter(|it| !is_surface(it));
    let mut sizes = entries.filter_map(|entry| entry.split(':').nth(1)?.parse().ok());
    let bits = sizes.next().unwrap_or(64);
    ensure!(matches!(bits, 32 | 64) && sizes.all(|other| other == bits), "pointers of several sizes");
    Ok(bits)
}
