//! What surrounds the statements: declarations, functions, and the stores of the results.

use super::Program;
use super::features::Feature::*;
use super::places::Place;
use super::statements::{COUNTERS, Scope};
use super::types::{Type, UINT};
use super::writer::{Function, Writer};

/// clang declares these only for Intel's own targets.
const SHUFFLES: &str = "#pragma OPENCL EXTENSION cl_khr_subgroups : enable
#define INTEL(T, name, ...) T __attribute__((overloadable, convergent)) intel_sub_group_##name(T, __VA_ARGS__);
#define SHUFFLES(T) INTEL(T, shuffle, uint) INTEL(T, shuffle_xor, uint) INTEL(T, shuffle_up, T, uint) INTEL(T, shuffle_down, T, uint)
SHUFFLES(int) SHUFFLES(uint) SHUFFLES(long) SHUFFLES(ulong)
";

const BARRIER: &str = "barrier(CLK_LOCAL_MEM_FENCE);\n";

impl Writer {
    pub fn program(mut self, seed: u64) -> Program {
        let mut source = String::from("#pragma OPENCL FP_CONTRACT OFF\n");
        source += &self
            .allowed(&[(Halves, "#pragma OPENCL EXTENSION cl_khr_fp16 : enable\n"), (SubGroups, SHUFFLES)])
            .concat();
        let mut shared = Vec::new();
        source += &self.shared_declarations(&mut shared);
        if self.has(Calls) {
            for _ in 0..self.random.u8(1..=2) {
                source += &self.function(&shared);
            }
        }
        self.begin_function(&shared);
        self.result = None;
        let items = self.pick(&[32, 64]).max(self.group_size);
        let variables = self.variables();
        let body = self.body();
        let (stores, bytes_per_item) = self.stores();
        if self.has(SubGroups) {
            source += &format!("__attribute__((intel_reqd_sub_group_size({})))\n", self.sub_group_size);
        }
        source += "kernel void subject(global const ulong *in, uint n, global uchar *out) {\n";
        source += "uint g = get_global_id(0), l = get_local_id(0);\n";
        source += &format!("global uint *totals = (global uint *)(out + {});\n", items * bytes_per_item);
        source += &format!("global uint *own = (global uint *)(out += g * {bytes_per_item});\n");
        source += &format!("{variables}{body}{stores}}}\n");
        let launch = self.launch(items, items * bytes_per_item + COUNTERS * 4);
        Program { source: indent(&source), launch, features: self.features, bytes_per_item, seed }
    }

    /// Adds the places that every function has.
    fn shared_declarations(&mut self, shared: &mut Vec<Place>) -> String {
        let mut text = String::new();
        if self.has(Tables) {
            let (ty, length) = (self.integer_type(), self.random.usize(2..12));
            text += &format!("constant {ty} table[] = {{{}}};\n", self.list(length, |writer| writer.constant(ty)));
            shared.push(Place::array("table", ty, length).read_only());
        }
        if self.has(Structs) {
            let (first, second, third) = (self.scalar_type(), self.integer_type(), self.scalar_type());
            text += &format!("typedef struct {{ {first} a; {second} b; {third} c[3]; }} State;\n");
            shared.extend([
                Place::variable("s.a", first),
                Place::variable("s.b", second),
                Place::array("s.c", third, 3),
            ]);
        }
        if self.has(GenericPointers) {
            shared.push(Place::array("p", UINT, 4));
        }
        text
    }

    fn function(&mut self, shared: &[Place]) -> String {
        self.begin_function(shared);
        let (name, result) = (format!("f{}", self.functions.len()), self.integer_type());
        let parameters: Vec<_> = (0..self.random.u8(1..=3)).map(|_| self.integer_type()).collect();
        let mut declared = String::new();
        for (index, &ty) in parameters.iter().enumerate() {
            declared += &format!("{ty} x{index}, ");
            self.places.push(Place::variable(&format!("x{index}"), ty));
        }
        declared += "uint g, uint n";
        declared += &self.allowed(&[(Structs, ", State s"), (GenericPointers, ", uint *p")]).concat();
        self.result = Some(result);
        let body = self.statements(2, Scope { depth: 1, is_together: false, may_break: false });
        let first = self.convert("x0", parameters[0], result.with_lanes(parameters[0].lanes));
        let first = if parameters[0].lanes > 1 { format!("{first}.s0") } else { first };
        let value = self.integer(result, 2);
        let inlining = if self.has(NoInline) { "noinline" } else { "always_inline" };
        let text = format!(
            "static __attribute__(({inlining})) {result} {name}({declared}) {{\n{body}return {first} ^ {value};\n}}\n"
        );
        self.functions.push(Function { name, result, parameters });
        text
    }

    fn variable(&mut self, name: &str, ty: Type) -> String {
        self.places.push(Place::variable(name, ty));
        format!("{ty} {name} = {};\n", self.load(ty))
    }

    fn array(&mut self, name: &str, ty: Type, length: usize) -> String {
        self.places.push(Place::array(name, ty, length));
        let (first, step) = (ty.wrapping(&self.load(ty)), self.constant(ty));
        let element = ty.cast(&format!("{first} ^ {} * {}", ty.wrapping(&step), ty.wrapping(&ty.splat("i"))));
        format!("{ty} {name}[{length}];\nfor (uint i = 0; i < {length}; i++) {name}[i] = {element};\n")
    }

    fn variables(&mut self) -> String {
        let mut text = String::new();
        if self.has(Structs) {
            let fields: Vec<_> = self.places.iter().filter(|place| place.name.starts_with("s.")).cloned().collect();
            let values: Vec<_> =
                fields.iter().map(|field| self.list(field.length, |writer| writer.load(field.ty))).collect();
            text += &format!("State s = {{{}, {}, {{{}}}}};\n", values[0], values[1], values[2]);
        }
        for index in 0..self.random.u8(3..=5) {
            let ty = self.integer_type();
            text += &self.variable(&format!("v{index}"), ty);
        }
        if self.has(Arrays) {
            let ty = self.integer_type();
            let length = if ty.lanes == 1 { self.pick(&[2, 3, 4, 7, 16, 40]) } else { self.random.usize(2..5) };
            text += &self.array("row", ty, length);
        }
        if self.has(LocalMemory) {
            text += &format!("local uint shared[{}];\nlocal uint *mine = shared + l * 4;\n", self.group_size * 4);
            text += &format!("vstore4({}, 0, mine);\n", self.load(UINT.with_lanes(4)));
            self.places.push(Place::array("mine", UINT, 4));
            if self.has(Atomics) {
                text += &format!("local uint tally[{COUNTERS}];\n");
                text +=
                    &format!("for (uint i = l; i < {COUNTERS}; i += {}) tally[i] = n * i;\n{BARRIER}", self.group_size);
            }
        }
        if self.has(GenericPointers) {
            text += &self.array("spare", UINT, 4);
            text += "uint *p = g & 2 ? (uint *)spare : (uint *)own;\n";
        }
        if self.has(GenericPointers) || self.one_in(3) {
            self.places.push(Place::array("own", UINT, 4));
        }
        text
    }

    fn body(&mut self) -> String {
        let scope = Scope { depth: 2, is_together: true, may_break: false };
        if !self.has(Pressure) {
            let count = self.random.usize(6..10);
            return self.statements(count, scope);
        }
        // More values than a thread has registers for live through a loop that cannot be unrolled.
        let (wide, count) = (UINT.with_lanes(16), self.random.usize(7..=11));
        let mut text: String = (0..count).map(|at| format!("{wide} w{at} = {};\n", self.load(wide))).collect();
        self.places.push(Place::variable("w0", wide));
        text += "for (uint pass = n % 2 + 2; pass--;) {\n";
        text += &self.statements(4, scope);
        text.extend((0..count).map(|at| format!("w{at} += w{}.s123456789abcdef0;\n", (at + 1) % count)));
        text += "}\n";
        text + &format!("w0 ^= {};\n", (1..count).map(|at| format!("w{at}")).collect::<Vec<_>>().join(" ^ "))
    }

    /// Stores every variable after the 16 bytes of `own`, and gives the bytes that all of them take.
    fn stores(&self) -> (String, usize) {
        let (mut text, mut offset) = (String::new(), 16);
        let mut places = self.places.clone();
        if self.has(LocalMemory) && self.has(Atomics) {
            text += BARRIER;
            places.push(Place::array("tally", UINT, COUNTERS));
        }
        for Place { name, ty, length, .. } in places.iter().filter(|place| place.is_writable && place.name != "own[#]")
        {
            let (value, to) = (name.replace('#', "i"), format!("(global {} *)(out + {offset})", ty.scalar()));
            let index = if *length > 1 { "i" } else { "0" };
            if *length > 1 {
                text += &format!("for (uint i = 0; i < {length}; i++) ");
            }
            text += &match ty.lanes {
                1 => format!("({to})[{index}] = {value};\n"),
                lanes => format!("vstore{lanes}({value}, {index}, {to});\n"),
            };
            offset += (ty.bytes() * length).next_multiple_of(8);
        }
        (text, offset)
    }
}

fn indent(source: &str) -> String {
    let mut depth = 0;
    let indented = |line: &str| {
        depth -= usize::from(line.starts_with('}'));
        let text = format!("{}{line}\n", "  ".repeat(depth));
        depth += usize::from(line.ends_with('{'));
        text
    };
    source.lines().map(indented).collect()
}
