//! Tokens of LLVM's assembly text, read on demand.

use anyhow::{Result, ensure};

/// Words that open a type or a constant, and so end a run of flags and attributes.
const OPENERS: &[&str] = &[
    "void",
    "ptr",
    "half",
    "bfloat",
    "float",
    "double",
    "label",
    "metadata",
    "target",
    "true",
    "false",
    "null",
    "undef",
    "poison",
    "zeroinitializer",
    "splat",
    "getelementptr",
    "addrspacecast",
    "bitcast",
    "ptrtoint",
    "inttoptr",
    "trunc",
    "zext",
    "sext",
    "add",
    "sub",
    "mul",
    "shl",
    "lshr",
    "ashr",
    "and",
    "or",
    "xor",
    "icmp",
    "select",
    "extractelement",
    "insertelement",
    "asm",
];

#[derive(Clone, Copy)]
pub struct Cursor<'a>(&'a str);

/// A flag or an attribute, such as `nsw`, `align 4` or `byval(%T)`.
pub struct Word<'a> {
    pub name: &'a str,
    pub argument: Cursor<'a>,
}

impl<'a> Cursor<'a> {
    pub fn new(text: &'a str) -> Self {
        Self(text)
    }

    pub fn peek(mut self) -> &'a str {
        self.take()
    }

    /// The next token, with its sigil and quotes, or `""` at the end.
    pub fn take(&mut self) -> &'a str {
        let text = self.0.trim_start();
        let sigil = usize::from(text.starts_with(['%', '@', '!', '#']) || text.starts_with("c\""));
        let rest = &text[sigil..];
        let length = match rest.strip_prefix('"') {
            Some(quoted) => quoted.find('"').map_or(rest.len(), |end| end + 2),
            None => rest.find(|c: char| !c.is_ascii_alphanumeric() && !"_.$-+".contains(c)).unwrap_or(rest.len()),
        };
        // Punctuation is a token of one character.
        let token;
        (token, self.0) = text.split_at((sigil + length).max(text.chars().next().map_or(0, char::len_utf8)));
        token
    }

    pub fn tokens(mut self) -> impl Iterator<Item = &'a str> {
        std::iter::from_fn(move || Some(self.take()).filter(|token| !token.is_empty()))
    }

    pub fn eat(&mut self, token: &str) -> bool {
        let found = self.peek() == token;
        if found {
            self.take();
        }
        found
    }

    pub fn expect(&mut self, token: &str) -> Result<()> {
        ensure!(self.eat(token), "`{}` in place of `{token}`", self.peek());
        Ok(())
    }

    pub fn number(&mut self) -> Result<u64> {
        let token = self.take();
        token.parse().map_err(|_| anyhow::anyhow!("`{token}` in place of a number"))
    }

    /// Moves past a group in parentheses and gives a cursor at the start of its inside.
    pub fn group(&mut self) -> Self {
        self.eat("(");
        let inside = *self;
        let mut depth = 1;
        while depth > 0 {
            match self.take() {
                "(" => depth += 1,
                ")" => depth -= 1,
                "" => break,
                _ => {}
            }
        }
        inside
    }

    /// Moves past flags and attributes.
    pub fn words(&mut self) -> Vec<Word<'a>> {
        let mut words = Vec::new();
        loop {
            let name = self.peek();
            let is_word = name.starts_with(|c: char| c.is_ascii_lowercase()) && !name.starts_with("c\"");
            if !is_word || OPENERS.contains(&name) || integer_bits(name).is_some() {
                return words;
            }
            self.take();
            let argument = match name {
                _ if self.0.starts_with('(') => self.group(),
                "align" => Self(self.take()),
                _ => Self(""),
            };
            words.push(Word { name, argument });
        }
    }

    /// Moves past a comma if another operand follows it, and not an alignment or metadata.
    pub fn another_operand(&mut self) -> bool {
        let mut ahead = *self;
        let found = ahead.eat(",") && !ahead.peek().starts_with('!') && ahead.peek() != "align";
        if found {
            *self = ahead;
        }
        found
    }

    /// The `align N` in the rest of the text.
    pub fn alignment(self) -> Option<u64> {
        self.tokens().skip_while(|&token| token != "align").nth(1)?.parse().ok()
    }
}

/// 32 for `i32`.
pub fn integer_bits(token: &str) -> Option<u32> {
    token.strip_prefix('i')?.parse().ok()
}

/// The bytes that a name or a string stands for, without its sigil, quotes and escapes.
pub fn unescape(token: &str) -> Vec<u8> {
    let mut rest = token.get(1..).unwrap_or_default().trim_matches('"').as_bytes();
    let mut bytes = Vec::new();
    loop {
        let (byte, length) = match *rest {
            [] => return bytes,
            [b'\\', b'\\', ..] => (b'\\', 2),
            [b'\\', high, low, ..] => (hex::decode([high, low]).map_or(0, |byte| byte[0]), 3),
            [byte, ..] => (byte, 1),
        };
        bytes.push(byte);
        rest = &rest[length..];
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn quoted_names_and_strings_are_single_tokens() {
        let tokens: Vec<_> = Cursor::new(r#"@"a, b"(<2 x i8> %.x-1, c"(\22", -1.5e+00) !0"#).tokens().collect();
        assert_eq!(tokens.join("|"), r#"@"a, b"|(|<|2|x|i8|>|%.x-1|,|c"(\22"|,|-1.5e+00|)|!0"#);
        assert_eq!(unescape(r#"c"\\\00a\22""#), b"\\\0a\"");
    }

    #[test]
    fn attributes_end_where_a_type_or_a_constant_starts() {
        let mut cursor = Cursor::new("noundef align 4 byval({ i8 }) getelementptr inbounds (i8, ptr @g)");
        let names: Vec<_> = cursor.words().iter().map(|word| word.name).collect();
        assert_eq!(names, ["noundef", "align", "byval"]);
        assert_eq!(cursor.take(), "getelementptr");
        cursor.words();
        assert_eq!(cursor.take(), "(");
    }
}
