#[derive(Default)]
pub struct Objects;
