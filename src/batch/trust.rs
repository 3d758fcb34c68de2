//! What a case's oracle file may say, given that a customer may have written it.

use std::path::Path;

use anyhow::{Result, bail};

use super::cases::Case;
use crate::input::untrusted::{is_inside, is_safe_device, is_safe_ocloc_flags, is_safe_options, is_safe_variable};
use crate::oracle::{Flags, OracleArgs, values};

type IsSafe = fn(&str) -> bool;

/// Refuses an oracle file that could run a command, load a library, or use a file that is not the case's.
pub fn screen(case: &Case, own: &Flags) -> Result<()> {
    match objection(case, own) {
        None => Ok(()),
        Some(objection) => bail!("its oracle file {objection}; read the file, and give --trust-cases to allow that"),
    }
}

fn objection(case: &Case, flags: &Flags) -> Option<String> {
    // Every field is named, so that a new one cannot pass unjudged.
    let Flags {
        oracle: _,
        run,
        script,
        ocloc,
        launcher,
        device,
        reference_device,
        options,
        internal_options,
        ocloc_flags,
        env,
        control,
        link: _,
        launch: _,
        spec_constant: _,
        patterns: _,
        spills_over: _,
        slower_than: _,
        tries: _,
        global: _,
        local: _,
        kernel: _,
        seed: _,
        reference: _,
        tolerance: _,
        sub_group_size: _,
        max_steps: _,
        emulate: _,
        parallel_launches: _,
        timeout: _,
        launch_timeout: _,
        memory_limit: _,
    } = flags;
    let programs = [
        ("run", run.is_some()),
        ("script", !script.is_empty()),
        ("ocloc", ocloc.is_some()),
        ("launcher", launcher.is_some()),
    ];
    if let Some((key, _)) = programs.into_iter().find(|(_, is_given)| *is_given) {
        return Some(format!("names a program in `{key}`"));
    }
    let settings: [(_, _, IsSafe); 5] = [
        ("device", device, is_safe_device),
        ("reference-device", reference_device, is_safe_device),
        ("options", options, is_safe_options),
        ("internal-options", internal_options, is_safe_options),
        ("ocloc-flags", ocloc_flags, is_safe_ocloc_flags),
    ];
    if let Some((key, ..)) = settings.into_iter().find(|(_, text, is_safe)| !text.as_deref().is_none_or(is_safe)) {
        return Some(format!("has a value of `{key}` that is not known to be harmless"));
    }
    if let Some((name, _)) = env.iter().find(|(name, value)| !is_safe_variable(name, value)) {
        return Some(format!("sets the variable {name:?}, which is not known to be harmless"));
    }
    if let Some(path) = flags.data_files().find(|path| !belongs_to(case, path)) {
        return Some(format!("names {path:?}, which is not a file of this case"));
    }
    control.iter().find_map(|flags| match values::words(flags).and_then(OracleArgs::parse) {
        Ok(control) if control.file().is_some() => Some("has a control that names an oracle file".into()),
        Ok(control) => objection(case, &control.flags).map(|objection| format!("has a control that {objection}")),
        Err(_) => Some("has a control that cannot be read".into()),
    })
}

/// Whether it is in the case's folder or, for an oracle file that lies among the cases, beside that.
fn belongs_to(case: &Case, path: &Path) -> bool {
    let cases = case.path.with_file_name("");
    let lies_among_cases = |file: &Path| {
        file.canonicalize().is_ok_and(|file| cases.canonicalize().is_ok_and(|cases| file.parent() == Some(&cases)))
    };
    let is_beside =
        case.oracle_file.as_ref().is_some_and(|file| !file.starts_with(&case.path)) && lies_among_cases(path);
    is_beside || is_inside(path, &case.path)
}
