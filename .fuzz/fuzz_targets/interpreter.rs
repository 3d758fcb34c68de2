#![no_main]

mod mutate;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| spirv_shrink::fuzzing::interpreter(bytes));
