//! Tests of the built program, in modules by what they need.
//!
//! `needs` looks for a test's tools when this is compiled, and marks the test as ignored if one is missing.
//! `scripts/test` runs the ignored tests too, apart from those in inner modules with these names:
//!
//! - `igc_2_40_14` needs the bugs of that release, and is skipped under another.
//! - `root` is skipped for other users.
//! - `gpu` needs an Intel GPU, and runs only when it is asked for.

mod support;

/// Needs nothing but a shell.
mod bare {
    mod bad_input;
    mod first_release;
    mod layers;
    mod manual;
}

/// Needs spirv-as, spirv-dis and spirv-val. Scripts stand in for the compiler.
mod spirv_tools {
    pub mod batch;
    mod flaky;
    mod hostile;
    mod interpreter;
    mod outputs;
    mod reduce;
    pub mod report;
    mod resume;
    mod search;
    mod text_and_environment;
}

/// Needs real compilers.
mod compilers {
    mod answers;
    mod bad_input;
    mod igc_replay;
    mod interpreter_imports;
    mod interpreter_matrices;
    mod nightly;
    mod oracles;
    mod pages;
    mod report;
    mod search;
    mod sources;
    mod xe_emulator;
}

/// Needs Intel's drivers, the CPU runtimes or the APIs' loaders.
mod drivers {
    mod capture;
    mod device_faults;
    mod devices;
    mod interpreter_atomics;
    mod interpreter_differential;
    mod interpreter_images;
    mod launches;
    mod record_level_zero;
    mod record_opencl;
    mod recorded_launches;
    mod report_hosts;
}

/// Needs the programs that read what we write: shells, a browser and Slurm.
mod programs {
    mod browser;
    mod completions;
    mod slurm;
}

// Makes cargo compile the tests again when PATH changes.
const _: Option<&str> = option_env!("PATH");
