use super::Module;
use super::tools::Validator;

/// Stops broken candidates before they cost an oracle call.
pub struct Gate {
    validator: Option<Validator>,
}

impl Gate {
    /// With no validator, only the structural check applies.
    pub fn new(validator: Option<Validator>) -> Self {
        Self { validator }
    }
}

/// The module with what it plainly lacks filled in, and a phrase for what was added. `None` if it lacks nothing.
pub fn repair(_module: &Module) -> Option<(Module, String)> {
    None
}
