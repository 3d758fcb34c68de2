//! A decoded instruction.

use smallvec::SmallVec;

#[derive(Clone, Debug, Default)]
pub struct Instruction {
    pub address: u32,
    /// As IGA prints it, without its scheduling annotations.
    pub text: String,
    pub op: Op,
    /// How many lanes it has.
    pub size: usize,
    /// The bit of the execution mask and of the flags that its first lane uses.
    pub first_channel: usize,
    /// `(W)`: it runs whatever the execution mask is.
    pub ignores_mask: bool,
    pub predicate: Option<Predicate>,
    /// With the first bit of the flag that it sets.
    pub condition: Option<(Condition, usize)>,
    pub saturates: bool,
    /// `{AccWrEn}`.
    pub writes_accumulator: bool,
    pub destination: Operand,
    pub sources: SmallVec<[Operand; 3]>,
    /// The addresses of its labels: JIP, and then UIP.
    pub labels: SmallVec<[u32; 2]>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Op {
    /// It is an error only if it is reached.
    #[default]
    Unknown,
    Nop,
    Alu(Alu),
    Math(Math),
    Macro(Macro),
    Dpas {
        depth: usize,
        rows: usize,
    },
    Flow(Flow),
    Send(Send),
    /// `sync.bar`.
    WaitForBarrier,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Alu {
    Add,
    Add3,
    Addc,
    And,
    Asr,
    Avg,
    Bfe,
    Bfi1,
    Bfi2,
    /// With its truth table.
    Bfn(u8),
    Bfrev,
    Cbit,
    Cmp,
    Csel,
    Dp4a,
    Fbh,
    Fbl,
    Frc,
    Iqot,
    Irem,
    Lzd,
    Mac,
    Mach,
    Macl,
    Mad,
    Mov,
    Mul,
    Not,
    Or,
    Rndd,
    Rnde,
    Rndu,
    Rndz,
    Rol,
    Ror,
    Sel,
    Shl,
    Shr,
    Subb,
    Xor,
}

/// The functions of floats that the hardware approximates.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Math {
    Cos,
    Exp,
    Inv,
    Log,
    Rsqt,
    Sin,
    Sqt,
}

/// The steps of a correctly rounded division or square root.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Macro {
    Invm,
    Rsqtm,
    Madm,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Flow {
    Goto,
    GotoBack,
    Join,
    If,
    Else,
    Endif,
    While,
    Break,
    Cont,
    Jmpi,
    Call,
    Calla,
    Ret,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Send {
    pub unit: Unit,
    pub descriptor: u32,
    /// The immediate part of the extended descriptor.
    pub extended: u32,
    /// Where the rest of it is, if it is in `a0`.
    pub extended_at: Option<usize>,
    /// How many registers the second source has.
    pub second_length: usize,
    /// `{EOT}`.
    pub ends_thread: bool,
}

/// The shared function that takes a message.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Unit {
    Ugm,
    Slm,
    Tgm,
    Dc0,
    Dc1,
    Dcro,
    Sampler,
    Gateway,
    ThreadSpawner,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Predicate {
    /// The first bit of its flag.
    pub flag: usize,
    pub is_inverted: bool,
    /// Each lane looks at an aligned group of this many bits.
    pub group: usize,
    /// Whether all of those must be set, or any.
    pub needs_all: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Condition {
    Eq,
    Ne,
    Lt,
    Le,
    Gt,
    Ge,
    /// Of `invm` and `rsqtm`: the result is final.
    EarlyOut,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Operand {
    pub place: Place,
    pub ty: Type,
    /// `-`, or `~` on a logical instruction.
    pub is_negated: bool,
    pub is_absolute: bool,
    /// `.mmeN`: the register that holds the rest of a macro's value.
    pub extension: Option<usize>,
}

/// Offsets are into [`super::registers::Registers`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Place {
    #[default]
    Null,
    Immediate(u64),
    /// `:v` or `:uv`: eight numbers of four bits.
    Nibbles(u32),
    Direct(usize, Region),
    /// `r[a0.n, offset]`. With `each_row`, every row takes the next address.
    Indirect {
        address_at: usize,
        offset: i32,
        region: Region,
        each_row: bool,
    },
    /// `r[s0.n]`: a list of register numbers.
    Gathered(usize),
}

/// `<vertical;width,horizontal>`, in elements.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Region {
    pub vertical: usize,
    pub width: usize,
    pub horizontal: usize,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Type {
    Ub,
    B,
    Uw,
    W,
    #[default]
    Ud,
    D,
    Uq,
    Q,
    Hf,
    Bf,
    F,
    Df,
    // Only `dpas` has these.
    Tf32,
    U4,
    S4,
    U2,
    S2,
}

impl Region {
    pub const fn with_stride(stride: usize) -> Self {
        Self { vertical: stride, width: 1, horizontal: 0 }
    }

    /// The width is a power of two.
    #[inline]
    pub fn element(self, lane: usize) -> usize {
        (lane >> self.width.trailing_zeros()) * self.vertical + (lane & (self.width - 1)) * self.horizontal
    }
}

impl Type {
    #[inline]
    pub fn bits(self) -> u32 {
        match self {
            Self::U2 | Self::S2 => 2,
            Self::U4 | Self::S4 => 4,
            Self::Ub | Self::B => 8,
            Self::Uw | Self::W | Self::Hf | Self::Bf => 16,
            Self::Ud | Self::D | Self::F | Self::Tf32 => 32,
            Self::Uq | Self::Q | Self::Df => 64,
        }
    }

    #[inline]
    pub fn bytes(self) -> usize {
        self.bits().div_ceil(8) as usize
    }

    #[inline]
    pub fn is_float(self) -> bool {
        matches!(self, Self::Hf | Self::Bf | Self::F | Self::Df | Self::Tf32)
    }

    #[inline]
    pub fn is_signed(self) -> bool {
        matches!(self, Self::B | Self::W | Self::D | Self::Q | Self::S4 | Self::S2)
    }

    /// The integer of this type that has these low bits.
    #[inline]
    pub fn integer(self, bits: u64) -> i128 {
        let spare = 64 - self.bits();
        if self.is_signed() { ((bits << spare) as i64 >> spare).into() } else { (bits << spare >> spare).into() }
    }

    pub fn saturate(self, value: i128) -> i128 {
        let magnitude = 1 << (self.bits() - u32::from(self.is_signed()));
        value.clamp(if self.is_signed() { -magnitude } else { 0 }, magnitude - 1)
    }
}

impl Condition {
    #[inline]
    pub fn holds<T: PartialOrd>(self, left: T, right: T) -> bool {
        match self {
            Self::Eq => left == right,
            Self::Ne => left != right,
            Self::Lt => left < right,
            Self::Le => left <= right,
            Self::Gt => left > right,
            Self::Ge => left >= right,
            Self::EarlyOut => false,
        }
    }
}
