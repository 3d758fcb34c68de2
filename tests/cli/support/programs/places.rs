//! Reading and naming variables, elements and lanes.

use super::types::{Type, UINT};
use super::writer::Writer;

/// Integers that are initialised, and that no other work-item uses between barriers.
#[derive(Clone)]
pub struct Place {
    /// With `#` for the index, if there is one.
    pub name: String,
    pub ty: Type,
    pub length: usize,
    pub is_writable: bool,
}

impl Place {
    pub fn variable(name: &str, ty: Type) -> Self {
        Self { name: name.into(), ty, length: 1, is_writable: true }
    }

    pub fn array(name: &str, ty: Type, length: usize) -> Self {
        Self { length, ..Self::variable(&format!("{name}[#]"), ty) }
    }

    pub fn read_only(self) -> Self {
        Self { is_writable: false, ..self }
    }
}

impl Writer {
    /// Below `length`.
    pub fn index(&mut self, length: usize) -> String {
        let plain: Vec<_> = self.places.iter().filter(|place| place.length == 1).cloned().collect();
        let place = self.pick(&plain);
        let lane = if place.ty.lanes > 1 { ".s1" } else { "" };
        match self.random.u8(..6) {
            0 => self.random.usize(..length).to_string(),
            1 => format!("(g + {}) % {length}", self.random.usize(..length)),
            _ => format!("(uint){}{lane} % {length}", place.name),
        }
    }

    fn element(&mut self, place: &Place) -> String {
        if place.length == 1 { place.name.clone() } else { place.name.replace('#', &self.index(place.length)) }
    }

    /// Something to assign to.
    pub fn target(&mut self) -> (String, Type) {
        let writable: Vec<_> = self.places.iter().filter(|place| place.is_writable).cloned().collect();
        let place = self.pick(&writable);
        let (name, ty) = (self.element(&place), place.ty);
        if ty.lanes == 1 || self.one_in(2) {
            return (name, ty);
        }
        if self.one_in(2) {
            return (format!("{name}[{}]", self.index(ty.lanes)), ty.scalar());
        }
        let mut lanes: Vec<_> = (0..ty.lanes).map(|lane| format!("{lane:x}")).collect();
        self.random.shuffle(&mut lanes);
        let count = self.random.usize(1..=ty.lanes.min(4));
        (format!("{name}.s{}", lanes[..count].concat()), ty.with_lanes(count))
    }

    /// The value of any place, made to fit the type.
    pub fn read(&mut self, ty: Type) -> String {
        // Ids and counters are small, so they would seldom reach an edge.
        let wants_data = !self.one_in(4);
        let mut places = self.places.clone();
        places.retain(|place| place.is_writable || place.length > 1 || !wants_data);
        if self.one_in(2) && places.iter().any(|place| place.ty.lanes == ty.lanes) {
            places.retain(|place| place.ty.lanes == ty.lanes);
        }
        let place = self.pick(&places);
        let (name, from) = (self.element(&place), place.ty);
        let value = if from.lanes == ty.lanes && (ty.lanes == 1 || self.one_in(2)) {
            name
        } else if from.lanes == 1 {
            format!("({})({name})", from.with_lanes(ty.lanes))
        } else if ty.lanes == 1 && self.one_in(2) {
            format!("{name}[{}]", self.index(from.lanes))
        } else {
            let lanes: String = (0..ty.lanes).map(|_| format!("{:x}", self.random.usize(..from.lanes))).collect();
            format!("{name}.s{lanes}")
        };
        self.convert(&value, from.with_lanes(ty.lanes), ty)
    }

    /// From the input. Some loads are the same for all work-items.
    pub fn load(&mut self, ty: Type) -> String {
        let count = super::launch::INPUT_BYTES / ty.bytes();
        let (id, step) = (self.pick(&["g", "g", "g", "g", "n"]), self.pick(&[1, 1, 3, 7]));
        let index = format!("({id} * {step} + {}) % {count}", self.random.usize(..count));
        let input = format!("(global const {} *)in", ty.scalar());
        if ty.lanes == 1 { format!("({input})[{index}]") } else { format!("vload{}({index}, {input})", ty.lanes) }
    }

    /// Every function has these: the global id, and an argument of the kernel.
    pub fn begin_function(&mut self, shared: &[Place]) {
        self.places = ["g", "n"].map(|name| Place::variable(name, UINT).read_only()).into();
        self.places.extend_from_slice(shared);
    }
}
