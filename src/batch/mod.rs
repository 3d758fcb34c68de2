//! Many cases: triage, groups, reductions within a budget, and the night's summary.

mod baseline;
mod budget;
pub mod cases;
mod grouping;
mod identity;
mod night;
mod pages;
mod record;
pub mod results;
mod summary;
mod terminal;
mod worker;

pub use budget::Budget;
pub use night::{Night, Settings};
pub use summary::Summary;
