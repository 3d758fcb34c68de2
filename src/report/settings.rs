//! Which of the oracle's settings a report holds. One stays only if the failure needs it, which is found out by running
//! without it.

use std::path::Path;
use std::sync::LazyLock;

use anyhow::Result;
use regex::Regex;

use super::oracle::{ReportOracle, needed_among};
use super::redact;
use crate::input::untrusted::{self, split_options};
use crate::launch::Candidate;
use crate::oracle::{Config, Flags, values};
use crate::run::Variable;
use crate::targets::split_assignments;

/// Without it, a trial would run on a GPU that the user did not choose.
const CHOICE_OF_GPU: &str = "ZE_AFFINITY_MASK";

/// It makes a crash steady, which a few runs without it cannot show.
const ALLOCATOR_CHECKS: &str = "GLIBC_TUNABLES";

pub static ASSIGNMENT: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"(?s)^([A-Za-z_]\w*)=(.*)$").expect("it is fixed"));

type Options = fn(&mut Flags) -> &mut Option<String>;

/// Whether a report that is not anonymised may hold it unasked.
pub fn is_harmless((name, value): &Variable) -> bool {
    let is_count = value.len() <= 4 && value.bytes().all(|byte| byte.is_ascii_digit());
    is_count || value == "/dev/null" || untrusted::is_safe_variable(name, value)
}

pub struct Trial<'a> {
    pub oracle: &'a ReportOracle<'a>,
    pub candidate: &'a Candidate,
    pub config: Config,
    /// What could be private, and had to stay.
    pub needed: Vec<String>,
}

impl Trial<'_> {
    /// Takes the change if the failure stays. One that breaks the set-up loses it.
    fn attempt(&mut self, change: impl FnOnce(&mut Flags)) -> Result<bool> {
        let Ok(config) = self.config.edited(change) else { return Ok(false) };
        let stays = config.flags() == self.config.flags() || self.oracle.still_fails(&config, self.candidate)?;
        if stays {
            self.config = config;
        }
        Ok(stays)
    }

    /// For every report.
    pub fn drop_variables(&mut self, anonymous: bool) -> Result<()> {
        let (env, command) = split_assignments(&self.config.settings.command_text());
        if self.config.flags().run.is_some() && !env.is_empty() {
            let mut flags = self.config.flags().clone().or(Flags { env, ..Flags::default() });
            flags.set_command(&command);
            self.config = Config::new(flags)?;
        }
        // A driver's own variables choose and set up the device.
        let is_driver = self.config.can().picks_a_device;
        let is_set_up = |name: &str| name == ALLOCATOR_CHECKS || is_driver && !name.starts_with("IGC_");
        let is_exempt = |variable: &Variable| {
            variable.0 == CHOICE_OF_GPU || !anonymous && is_harmless(variable) && is_set_up(&variable.0)
        };
        let doubtful: Vec<_> =
            self.config.flags().env.iter().filter(|variable| !is_exempt(variable)).cloned().collect();
        let kept = needed_among(&doubtful, |kept| {
            self.attempt(|flags| flags.env.retain(|variable| is_exempt(variable) || kept.contains(variable)))
        })?;
        self.needed.extend(kept.into_iter().filter(|variable| !is_harmless(variable)).map(|(name, _)| name));
        self.drop_variables_of_command(is_exempt)
    }

    /// Those that the user's command passes on, as `env` and `docker run -e` do.
    fn drop_variables_of_command(&mut self, is_exempt: impl Fn(&Variable) -> bool) -> Result<()> {
        let words = self.config.settings.command_text();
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
        let kept = needed_among(&doubtful, |kept| {
            let is_dropped = |at| doubtful.iter().any(|entry| entry.0.contains(&at) && !kept.contains(entry));
            self.attempt_command((0..words.len()).filter(|&at| !is_dropped(at)).map(|at| words[at].clone()).collect())
        })?;
        let kept = kept.into_iter().map(|(_, variable)| variable);
        self.needed.extend(kept.filter(|variable| !is_harmless(variable)).map(|(name, _)| name));
        Ok(())
    }

    fn attempt_command(&mut self, words: Vec<String>) -> Result<bool> {
        self.attempt(|flags| flags.set_command(&words))
    }

    /// For every report.
    pub fn drop_options(&mut self, anonymous: bool) -> Result<()> {
        let all: [Options; 3] =
            [|flags| &mut flags.options, |flags| &mut flags.internal_options, |flags| &mut flags.ocloc_flags];
        for field in all {
            let kept = self.drop_options_of(field)?;
            self.needed.extend(kept.into_iter().filter(|option| anonymous && !is_plain(option)));
        }
        Ok(())
    }

    /// For an anonymised report.
    pub fn anonymize(&mut self) -> Result<()> {
        self.drop_macros_of_command()?;
        for (at, pattern) in self.config.flags().patterns.clone().iter().enumerate() {
            let text = pattern.0.as_str();
            if text.contains('/') || text.contains(r"\\") {
                let cut = values::pattern(&redact::text(&text.replace(r"\.", ".")));
                if !cut.map_or(Ok(false), |cut| self.attempt(|flags| flags.patterns[at] = cut))? {
                    self.needed.push(text.into());
                }
            }
        }
        Ok(())
    }

    fn drop_options_of(&mut self, field: Options) -> Result<Vec<String>> {
        let join = |options: &[String]| Some(options.join(" ")).filter(|text| !text.is_empty());
        let all = split_options(field(&mut self.config.flags().clone()).as_deref().unwrap_or_default());
        let mut options = needed_among(&all, |kept| self.attempt(|flags| *field(flags) = join(kept)))?;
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
                    let kept = needed_among(&parts, |kept| {
                        options[index] = with(kept);
                        Ok(!kept.is_empty() && self.attempt(|flags| *field(flags) = join(&options))?)
                    })?;
                    options[index] = with(&kept);
                }
            }
        }
        Ok(options)
    }

    /// The rest of a user's command is not tried without, since a command that lacks some words may do anything.
    fn drop_macros_of_command(&mut self) -> Result<()> {
        let words = self.config.settings.command_text();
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

/// The flags without what no run can show to be needless, and the names of needed variables whose values are withheld.
pub fn published(mut flags: Flags, anonymous: bool) -> (Flags, Vec<String>) {
    // It names the user's machines and keys.
    flags.launcher = None;
    let is_public = |control: &String| {
        let Ok(own) = Flags::default().for_control(control) else { return false };
        let is_ours = own.command().is_empty() && own.launcher.is_none() && own.env.iter().all(is_harmless);
        let texts = [&own.options, &own.internal_options, &own.ocloc_flags].into_iter().flatten();
        let is_anonymous = own.env.iter().all(|(name, value)| untrusted::is_safe_variable(name, value))
            && texts.into_iter().all(|options| is_plain(options))
            && !control.contains(['/', '\\']);
        is_ours && (is_anonymous || !anonymous)
    };
    flags.control.retain(is_public);
    if !anonymous {
        return (flags, Vec::new());
    }
    flags.ocloc = flags.ocloc.as_deref().and_then(Path::file_name).map(Into::into);
    let withheld = flags.env.extract_if(.., |(_, value)| redact::text(value) != *value).map(|(name, _)| name).collect();
    (flags, withheld)
}
