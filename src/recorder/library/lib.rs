//! What runs inside an application: an OpenCL layer and a Level Zero tracer. It describes each launch to `capture` and
//! reads the memory that `capture` asks for. It decides nothing, prints nothing, and never waits without a limit.
//!
//! `build.rs` compiles it alone, so it has the standard library and no other.

mod foreign;
mod level_zero;
mod link;
mod memory;
mod opencl;
mod process;
mod turns;
mod watch;
mod wire;
