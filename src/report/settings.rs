//! Which of the oracle's settings a report holds. One that could be private stays only if the failure needs it, which
//! is found out by running without it.

use std::ffi::OsString;
use std::path::Path;
use std::sync::LazyLock;

use anyhow::Result;
use regex::Regex;

use super::witness::Witness;
use super::{needed, redact};
use crate::input::untrusted::{self, split_options};
use crate::launch::Candidate;
use crate::oracle::Spec;
use crate::targets::command::split_assignments;
use crate::targets::script::separate_words;

/// Without it, a trial would run on a GPU that the user did not choose.
const CHOICE_OF_GPU: &str = "ZE_AFFINITY_MASK";

pub static ASSIGNMENT: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"(?s)^([A-Za-z_]\w*)=(.*)$").expect("it is fixed"));

pub type Variable = (String, String);
type Options = fn(&mut Spec) -> &mut Option<String>;

/// Whether a report that is not anonymised may hold it unasked.
pub fn is_harmless((name, value): &Variable) -> bool {
    let is_count = value.len() <= 4 && value.bytes().all(|byte| byte.is_ascii_digit());
    is_count || value == "/dev/null" || untrusted::is_safe_variable(name, value)
}

pub struct Trial<'a> {
    pub witness: &'a Witness<'a>,
    pub candidate: &'a Candidate,
    pub spec: Spec,
    /// What could be private, and had to stay.
    pub needed: Vec<String>,
}

impl Trial<'_> {
    /// Takes the change if the failure stays. One that breaks the set-up loses it.
    fn attempt(&mut self, change: impl FnOnce(&mut Spec)) -> Result<bool> {
        let mut spec = self.spec.clone();
        change(&mut spec);
        let stays = spec == self.spec || self.witness.still_fails(&spec, self.candidate)?;
        if stays {
            self.spec = spec;
        }
        Ok(stays)
    }

    /// For every report.
    pub fn drop_variables(&mut self, anonymous: bool) -> Result<()> {
        if let Some(words) = self.spec.run.as_deref().and_then(shlex::split)
            && let (env, command) = split_assignments(&words)
            && !env.is_empty()
        {
            self.spec.run = Some(shlex::try_join(command.iter().map(String::as_str))?);
            self.spec = self.spec.clone().or(Spec { env, ..Spec::default() });
        }
        let is_exempt = |variable: &Variable| variable.0 == CHOICE_OF_GPU || !anonymous && is_harmless(variable);
        let doubtful: Vec<_> = self.spec.env.iter().filter(|variable| !is_exempt(variable)).cloned().collect();
        let kept = needed::among(&doubtful, |kept| {
            self.attempt(|spec| spec.env.retain(|variable| is_exempt(variable) || kept.contains(variable)))
        })?;
        self.needed.extend(kept.into_iter().filter(|variable| !is_harmless(variable)).map(|(name, _)| name));
        self.drop_variables_of_command(is_exempt)
    }

    /// Those that the user's command passes on, as `env` and `docker run -e` do.
    fn drop_variables_of_command(&mut self, is_exempt: impl Fn(&Variable) -> bool) -> Result<()> {
        let words = self.words();
        let (mut doubtful, mut follows_env) = (Vec::new(), false);
        for (at, word) in words.iter().enumerate() {
            let is_for_env = word.starts_with('-') || ASSIGNMENT.is_match(word) || at > 0 && words[at - 1] == "-u";
            follows_env = follows_env && is_for_env || Path::new(word).ends_with("env");
            let has_flag = at > 0 && matches!(&*words[at - 1], "-e" | "--env");
            if let Some((_, [name, value])) = ASSIGNMENT.captures(word).map(|found| found.extract())
                && (follows_env || has_flag)
            {
                doubtful.push((at - usize::from(has_flag)..=at, (name.to_owned(), value.to_owned())));
            }
        }
        doubtful.retain(|(_, variable)| !is_exempt(variable));
        let kept = needed::among(&doubtful, |kept| {
            let is_dropped = |at| doubtful.iter().any(|entry| entry.0.contains(&at) && !kept.contains(entry));
            self.attempt_command((0..words.len()).filter(|&at| !is_dropped(at)).map(|at| words[at].clone()).collect())
        })?;
        let kept = kept.into_iter().map(|(_, variable)| variable);
        self.needed.extend(kept.filter(|variable| !is_harmless(variable)).map(|(name, _)| name));
        Ok(())
    }

    /// Of the user's command or script.
    fn words(&self) -> Vec<String> {
        match &self.spec.run {
            Some(command) => shlex::split(command).unwrap_or_default(),
            None => separate_words(&self.spec.script).iter().map(|word| word.to_string_lossy().into()).collect(),
        }
    }

    fn attempt_command(&mut self, words: Vec<String>) -> Result<bool> {
        let command = shlex::try_join(words.iter().map(String::as_str))?;
        self.attempt(|spec| match &mut spec.run {
            Some(run) => *run = command,
            None => spec.script = words.into_iter().map(OsString::from).collect(),
        })
    }

    /// Not every ocloc has these flags.
    pub fn drop_ocloc_flags(&mut self) -> Result<()> {
        self.attempt(|spec| spec.ocloc_flags = None).map(drop)
    }

    /// For an anonymised report.
    pub fn anonymize(&mut self) -> Result<()> {
        let all: [Options; 3] =
            [|spec| &mut spec.options, |spec| &mut spec.internal_options, |spec| &mut spec.ocloc_flags];
        all.into_iter().try_for_each(|options| self.drop_options(options))?;
        self.drop_macros_of_command()?;
        let has_path = |pattern: &&String| pattern.contains('/') || pattern.contains(r"\\");
        if let Some(pattern) = self.spec.pattern.iter().find(has_path).cloned() {
            let cut = redact::text(&pattern.replace(r"\.", "."));
            if !self.attempt(|spec| spec.pattern = Some(cut))? {
                self.needed.push(pattern);
            }
        }
        Ok(())
    }

    fn drop_options(&mut self, field: Options) -> Result<()> {
        let join = |options: &[String]| Some(options.join(" ")).filter(|text| !text.is_empty());
        let all = split_options(field(&mut self.spec).as_deref().unwrap_or_default());
        let mut options = needed::among(&all, |kept| self.attempt(|spec| *field(spec) = join(kept)))?;
        for index in 0..options.len() {
            // The words after an option that is needed, and the entries of its list, may not be.
            for separator in [',', ' '] {
                let option = options[index].clone();
                let (before, list, after) = match option.split_once('\'').zip(option.rsplit_once('\'')) {
                    Some(((flag, _), (inside, rest))) if flag.len() < inside.len() => {
                        (&option[..=flag.len()], &inside[flag.len() + 1..], &option[option.len() - rest.len() - 1..])
                    }
                    _ => ("", &*option, ""),
                };
                let parts: Vec<_> = list.split(separator).collect();
                if parts.len() > 1 {
                    let with = |kept: &[&str]| format!("{before}{}{after}", kept.join(&separator.to_string()));
                    let kept = needed::among(&parts, |kept| {
                        options[index] = with(kept);
                        Ok(!kept.is_empty() && self.attempt(|spec| *field(spec) = join(&options))?)
                    })?;
                    options[index] = with(&kept);
                }
            }
        }
        self.needed.extend(options.into_iter().filter(|option| !is_plain(option)));
        Ok(())
    }

    /// The rest of a user's command is not tried without, since a command that lacks some words may do anything.
    fn drop_macros_of_command(&mut self) -> Result<()> {
        let words = self.words();
        let (mut kept, mut dropped, mut rest) = (Vec::new(), Vec::new(), words.iter());
        while let Some(word) = rest.next() {
            let is_macro = ["-D", "-U", "-I"].iter().any(|flag| word.starts_with(flag));
            // A word with several options in it, as after -options.
            let is_list = split_options(word).len() > 1;
            let cut = if is_macro && !is_list { None } else { Some(redact::without_macros(word)) };
            if cut.as_ref() != Some(word) {
                dropped.push(word.clone());
                dropped.extend((word.len() == 2).then(|| rest.next().cloned()).flatten());
            }
            // The flag before it needs a value.
            kept.extend(cut.or(kept.last().is_some_and(|flag: &String| flag.ends_with("options")).then(|| " ".into())));
        }
        if dropped.is_empty() {
            return Ok(());
        }
        let stays = self.attempt_command(kept)?;
        self.needed.extend(dropped.into_iter().filter(|_| !stays));
        Ok(())
    }
}

/// Whether the options are all the tool chain's own, with no macro or path.
fn is_plain(options: &str) -> bool {
    let is_known = untrusted::is_safe_options(options) || untrusted::is_safe_ocloc_flags(options);
    is_known && redact::without_macros(options) == options
}

/// The spec without what no run can show to be needless, and the names of needed variables whose values are withheld.
pub fn published(mut spec: Spec, anonymous: bool) -> (Spec, Vec<String>) {
    // It names the user's machines and keys.
    spec.launcher = None;
    let is_public = |flags: &String| {
        let Ok(own) = Spec::default().with_flags(flags) else { return false };
        let is_ours = !own.is_users_own() && own.launcher.is_none() && own.env.iter().all(is_harmless);
        let texts = [&own.options, &own.internal_options, &own.ocloc_flags].into_iter().flatten();
        let is_anonymous = own.env.iter().all(|(name, value)| untrusted::is_safe_variable(name, value))
            && texts.into_iter().all(|options| is_plain(options))
            && !flags.contains(['/', '\\']);
        is_ours && (is_anonymous || !anonymous)
    };
    spec.control.retain(is_public);
    if !anonymous {
        return (spec, Vec::new());
    }
    spec.ocloc = spec.ocloc.as_deref().and_then(Path::file_name).map(Into::into);
    let withheld = spec.env.extract_if(.., |(_, value)| redact::text(value) != *value).map(|(name, _)| name).collect();
    (spec, withheld)
}
