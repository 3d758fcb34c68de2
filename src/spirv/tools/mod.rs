//! spirv-val and spirv-as, run as children.

mod assembly;
#[cfg(test)]
mod tests;
mod validator;

use std::ffi::OsStr;
use std::path::Path;
use std::time::Duration;

use anyhow::{Result, bail, ensure};

pub use assembly::{Style, assemble, assembler, disassemble, disassemble_edit, ends_in_string};
pub use validator::{Complaint, Validator};

use super::Module;
use crate::process::{Cancel, Command, Exit};

/// Far more than any module needs, so that it only ends a hang.
const TIMEOUT: Duration = Duration::from_secs(900);

struct Reply {
    /// `None` if the tool crashed or hung.
    code: Option<i32>,
    stdout: Vec<u8>,
    stderr: String,
}

fn pipe(program: &Path, args: &[impl AsRef<OsStr>], stdin: &[u8], cancel: &Cancel) -> Result<Reply> {
    let run = || Command::new(program).args(args).stdin(stdin).whole_stdout().timeout(TIMEOUT).cancel(cancel).run();
    let mut output = run()?;
    if output.exit.is_kill_from_outside() {
        output = run()?;
        ensure!(
            !output.exit.is_kill_from_outside(),
            "{} {} twice; see whether memory ran out, and run the same command again",
            program.display(),
            output.exit
        );
    }
    let stderr = String::from_utf8_lossy(&output.stderr).into_owned();
    let code = match output.exit {
        // The loader and wrapper scripts use 126 and 127 for a program that cannot start.
        Exit::Cancelled | Exit::Code(126 | 127) => bail!("{} {}: {}", program.display(), output.exit, stderr.trim()),
        Exit::Code(code) => Some(code),
        Exit::Signal(_) | Exit::TimedOut | Exit::OutOfMemory => None,
    };
    Ok(Reply { code, stdout: output.stdout, stderr })
}

/// The tools garble the strings of a big-endian module.
fn little_endian(module: &Module) -> Vec<u8> {
    let mut bytes = module.to_bytes();
    if module.header.big_endian {
        bytes.chunks_exact_mut(4).for_each(<[u8]>::reverse);
    }
    bytes
}
