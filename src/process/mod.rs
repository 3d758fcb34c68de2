//! The one place that runs children: groups, timeouts, limits, captured output.

mod cancel;

pub use cancel::Cancel;
