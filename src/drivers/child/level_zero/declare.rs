//! Macros that declare a C interface once, for calling it and for checking it against its header.

use super::sys::{RESULTS, ZE_RESULT_ERROR_DEVICE_LOST, ZE_RESULT_ERROR_DEVICE_REQUIRES_RESET};
use crate::drivers::child::driver::Fault;

macro_rules! constants {
    ($(#[$attribute:meta])* $table:ident: $($name:ident = $value:expr,)*) => {
        $(pub const $name: u32 = $value;)*
        $(#[$attribute])*
        pub const $table: &[(&str, u32)] = &[$((stringify!($name), $name)),*];
    };
}

/// Each structure's default is all zeros, but for its `stype`.
macro_rules! structures {
    ($($name:ident $(= $stype:literal)? { $($field:ident: $type:ty),* })*) => {
        $(
            #[repr(C)]
            #[derive(Clone, Copy)]
            pub struct $name { $(pub $field: $type),* }

            impl Default for $name {
                fn default() -> Self {
                    // SAFETY: every field is an integer, an array of them or a raw pointer.
                    Self { $(stype: $stype,)? ..unsafe { std::mem::zeroed() } }
                }
            }
        )*

        /// C expressions, each with the value that it must have.
        #[cfg(test)]
        pub fn layouts() -> Vec<(String, usize)> {
            let mut facts = Vec::new();
            $(
                let name = stringify!($name);
                facts.push((format!("sizeof({name})"), size_of::<$name>()));
                $(facts.push((format!("ZE_STRUCTURE_TYPE_{}", name[3..name.len() - 2].to_uppercase()), $stype));)?
                $(
                    let field = stringify!($field).trim_start_matches("r#");
                    facts.push((format!("offsetof({name}, {field})"), std::mem::offset_of!($name, $field)));
                    facts.push((format!("sizeof((({name} *)0)->{field})"), size_of::<$type>()));
                )*
            )*
            facts
        }
    };
}

/// Each function becomes a method of `Loader` that turns an error code into a `Fault`.
macro_rules! functions {
    ($($name:ident($($parameter:ident: $type:ty),*);)*) => {
        pub struct Loader { $($name: unsafe extern "C" fn($($type),*) -> u32),* }

        impl Loader {
            pub fn load() -> Result<&'static Self, libloading::Error> {
                // SAFETY: the library is never unloaded, and each symbol has the type that its header declares.
                unsafe {
                    let library = Box::leak(Box::new(libloading::Library::new("libze_loader.so.1")?));
                    Ok(Box::leak(Box::new(Self { $($name: *library.get(stringify!($name))?),* })))
                }
            }

            $(pub unsafe fn $name(&self, $($parameter: $type),*) -> super::declare::Called {
                // SAFETY: the caller keeps the function's contract.
                super::declare::check(stringify!($name), unsafe { (self.$name)($($parameter),*) })
            })*
        }

        #[cfg(test)]
        pub const PROTOTYPES: &[(&str, &[&str])] = &[$((stringify!($name), &[$(stringify!($type)),*])),*];
    };
}

pub(super) use {constants, functions, structures};

pub type Called = Result<(), Fault>;

pub fn check(call: &'static str, code: u32) -> Called {
    if code == 0 {
        return Ok(());
    }
    let known = RESULTS.iter().find(|(_, known)| *known == code);
    let name = known.map_or_else(|| format!("error {code:#x}"), |(name, _)| name.to_string());
    let is_device_lost = matches!(code, ZE_RESULT_ERROR_DEVICE_LOST | ZE_RESULT_ERROR_DEVICE_REQUIRES_RESET);
    Err(Fault { call, code: code.into(), name, is_device_lost, is_unsupported: false })
}

#[cfg(test)]
mod tests {
    use super::super::sys::{OTHER_CONSTANTS, PROTOTYPES, RESULTS, layouts};
    use crate::process::Command;

    fn c_type(rust: &str) -> String {
        match rust.strip_prefix('*').and_then(|pointer| pointer.trim_start().split_once(char::is_whitespace)) {
            Some(("const", pointee)) => format!("{} const *", c_type(pointee)),
            Some((_, pointee)) => format!("{} *", c_type(pointee)),
            None if rust == "usize" => "size_t".into(),
            None if rust.starts_with('u') => format!("uint{}_t", &rust[1..]),
            None => rust.trim_start_matches("c_").into(),
        }
    }

    #[test]
    fn declarations_match_the_header() {
        let constants = RESULTS.iter().chain(OTHER_CONSTANTS).map(|&(name, value)| (name.to_owned(), value as usize));
        let prototypes = PROTOTYPES.iter().map(|(name, types)| {
            let types = types.iter().map(|rust| c_type(rust)).collect::<Vec<_>>().join(", ");
            (format!("__builtin_types_compatible_p(__typeof__({name}), uint32_t({types}))"), 1)
        });
        let facts = constants.chain(layouts()).chain(prototypes);
        let checks: String =
            facts.map(|(fact, value)| format!("_Static_assert({fact} == {value}, \"{fact}\");\n")).collect();
        let source =
            format!("#include <stddef.h>\n#include <stdbool.h>\n#include <level_zero/loader/ze_loader.h>\n{checks}");
        let compiled = Command::new("cc").args(["-fsyntax-only", "-xc", "-"]).stdin(source).run().unwrap();
        assert!(compiled.succeeded(), "this test needs ze_api.h (libze-dev)\n{}", compiled.text());
    }
}
