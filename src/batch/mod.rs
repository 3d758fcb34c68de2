//! Many cases: triage, groups, reductions within a budget, and the night's summary.

mod baseline;
mod budget;
pub mod cases;
mod grouping;
mod identity;
mod merge;
mod night;
mod pages;
mod record;
mod results;
mod setup;
mod summary;
mod terminal;
mod trust;
mod worker;

pub use budget::Budget;
pub use merge::merge;
pub use night::{Night, Settings};
pub use results::Results;
pub use summary::Summary;
