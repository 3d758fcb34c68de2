//! Whether a launch fits a kernel.

use std::sync::Arc;

use anyhow::{Result, bail, ensure};

use super::memory::Holder;
use super::{Allocation, Arg, Data, Kind, Launch, MAX_BYTES, POINTER_BYTES, Signature};
use crate::spirv::Module;

const MAX_WORK_ITEMS: u64 = u32::MAX as u64;
const USUAL_GROUP_SIZE: u64 = 64;

impl Launch {
    /// Completes a launch that a user gave, then checks it. A value may lack its tail padding, as a 3-vector does,
    /// a buffer or null may stand for an address that is passed as a value, and `local` may be empty.
    pub fn fit(mut self, module: &Module) -> Result<Self> {
        let signature = Signature::of(module, Some(&self.kernel))?;
        if self.local.is_empty() {
            self.local = choose_local(&signature, &self.global);
        }
        for (arg, parameter) in self.args.iter_mut().zip(&signature.parameters) {
            if parameter.kind == Kind::Value && parameter.shape.size == POINTER_BYTES {
                match *arg {
                    Arg::Pointer(pointer) => *arg = Arg::Value(pointer.into()),
                    Arg::Null => *arg = Arg::value([0; POINTER_BYTES]),
                    _ => {}
                }
            }
            if let Arg::Value(Data { bytes, .. }) = arg
                && (parameter.shape.unpadded_size()..parameter.shape.size).contains(&bytes.len())
                && parameter.shape.size as u64 <= MAX_BYTES
            {
                Arc::make_mut(bytes).resize(parameter.shape.size, 0);
            }
        }
        self.check(module)?;
        Ok(self)
    }

    /// Fails unless the launch fits its kernel exactly. A launch from a user goes through [`Self::fit`] instead.
    pub fn check(&self, module: &Module) -> Result<()> {
        let signature = Signature::of(module, Some(&self.kernel))?;
        check_range(&signature, &self.global, &self.local)?;
        let (offset, global) = (&self.offset, &self.global);
        ensure!(
            offset.is_empty() || offset.len() == global.len(),
            "offset {offset:?} and global {global:?} need the same number of dimensions"
        );
        ensure!(
            offset.iter().zip(global).all(|(start, extent)| start.saturating_add(*extent) <= MAX_WORK_ITEMS + 1),
            "offset {offset:?} gives ids over the limit of {MAX_WORK_ITEMS}"
        );
        for (index, parameter) in signature.parameters.iter().enumerate() {
            let label = || signature.label(index);
            let size = parameter.shape.size;
            let wanted = match &parameter.kind {
                Kind::Buffer => "buffer",
                Kind::Local => "local",
                Kind::Value => "value",
                Kind::Image => "image",
                Kind::Sampler => "sampler",
                Kind::Unsupported(what) => bail!("{} is {what}, which a launch cannot supply", label()),
            };
            let Some(arg) = self.args.get(index) else {
                bail!("{} is missing: add an [[arg]] with kind = \"{wanted}\"", label())
            };
            let fits = arg.kind() == wanted || (*arg == Arg::Null && parameter.kind == Kind::Buffer);
            ensure!(fits, "{} has kind \"{}\", but the kernel takes \"{wanted}\"", label(), arg.kind());
            match arg {
                Arg::Value(Data { bytes, .. }) if bytes.len() != size => {
                    bail!("{} has {} bytes, but the kernel takes {size}", label(), bytes.len())
                }
                Arg::Local(0) => bail!("{} is local memory of no size: give it at least one byte", label()),
                _ => {}
            }
        }
        let count = signature.parameters.len();
        ensure!(self.args.len() == count, "argument {count} is one too many: kernel {:?} takes {count}", self.kernel);
        ensure!(
            !self.has_nested_pointers() || module.pointer_bytes() == Some(POINTER_BYTES as u64),
            "a pointer inside a value or a buffer needs a module with 64-bit addresses"
        );
        self.check_memory()
    }

    fn check_memory(&self) -> Result<()> {
        for (holder, pointer) in self.pointers() {
            let source = || match holder {
                Holder::Argument(argument) => format!("argument {argument}"),
                Holder::Value { argument, at } => format!("the pointer at byte {at} of argument {argument}"),
                Holder::Allocation { at, .. } => format!("the pointer at byte {at} of a buffer"),
            };
            let Allocation { data, image } = &self.allocations[pointer.allocation];
            let (size, offset) = (data.bytes.len() as u64, pointer.offset);
            ensure!(offset <= size, "{} has the offset {offset}, but its memory has only {size} bytes", source());
            let wants_image = matches!(holder, Holder::Argument(at) if matches!(self.args[at], Arg::Image { .. }));
            match image {
                None => ensure!(!wants_image, "{} is an image, so its [[memory]] needs `image`", source()),
                Some(image) => {
                    ensure!(wants_image, "{} points into an image", source());
                    ensure!(data.pointers.is_empty(), "{} is an image, and cannot hold a pointer", source());
                    ensure!(image.bytes() > 0, "{} is an image with no pixel", source());
                    ensure!(
                        image.bytes() == size,
                        "{} has {size} bytes, but its pixels take {}",
                        source(),
                        image.bytes()
                    );
                }
            }
        }
        Ok(())
    }
}

pub(super) fn check_range(signature: &Signature, global: &[u64], local: &[u64]) -> Result<()> {
    ensure!((1..=3).contains(&global.len()), "global has {} dimensions; it takes 1 to 3", global.len());
    ensure!(local.len() == global.len(), "global {global:?} and local {local:?} need the same number of dimensions");
    ensure!(!global.contains(&0) && !local.contains(&0), "global {global:?} and local {local:?} cannot hold a 0");
    let items = global.iter().fold(1, |items: u64, &extent| items.saturating_mul(extent));
    ensure!(items <= MAX_WORK_ITEMS, "global {global:?} is over the limit of {MAX_WORK_ITEMS} work-items");
    ensure!(
        global.iter().zip(local).all(|(global, local)| global % local == 0),
        "global {global:?} is not a multiple of local {local:?}"
    );
    if let Some(required) = signature.required_local {
        let given = [0, 1, 2].map(|dimension| local.get(dimension).copied().unwrap_or(1));
        ensure!(given == required, "local is {local:?}, but kernel {:?} requires {required:?}", signature.kernel);
    }
    Ok(())
}

/// The size that the kernel requires, or else one that divides the range and that every device takes.
pub(super) fn choose_local(signature: &Signature, global: &[u64]) -> Vec<u64> {
    if let Some(required) = signature.required_local {
        return required.into_iter().take(global.len()).collect();
    }
    let mut room = USUAL_GROUP_SIZE;
    let divisor = |extent: &u64| {
        let size = (1..=room).rev().find(|size| extent.is_multiple_of(*size)).unwrap_or(1);
        room /= size;
        size
    };
    global.iter().map(divisor).collect()
}
