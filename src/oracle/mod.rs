/// The answer to "does this candidate still show the failure?"
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub enum Verdict {
    Yes,
    No,
    CannotTell,
}
