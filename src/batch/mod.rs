//! Many cases: triage, groups, reductions within a budget, and a summary.

mod baseline;
mod budget;
pub mod cases;
mod child;
mod first_release;
mod group;
mod layout;
mod merge;
pub mod pages;
mod record;
mod results;
mod run;
mod setup;
mod summary;
mod trust;

pub use budget::Budget;
pub use merge::merge;
pub use results::Results;
pub use run::{BatchRun, Settings};
pub use summary::Summary;
