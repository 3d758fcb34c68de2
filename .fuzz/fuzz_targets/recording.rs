#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| spirv_shrink::fuzzing::recording(bytes));
