//! Which settings from someone else's files may be used. None that passes can run a command, load a library, or read
//! or write outside the folder that the compiler runs in.
//!
//! IGC finds some options by searching the raw text, and splits the rest in more than one way. So an option is judged
//! as it is spelled, quotes and all, and passes only in a form that every such reader takes alike.

use std::path::Path;
use std::sync::LazyLock;

use regex::Regex;

// By IGC's tables of options, none in the -cl-, -ze- and -vc- families names a file.
pattern!(
    OPTION,
    r"^-(?:(?:cl|ze|vc|gtpin|depressurizer|ldstcombine)[\w-]*|g|w|Werror|m32|m64|x|O[0-3]|cmc|ocl-version|spir-std",
    r"|gline-tables-only|dwarf-column-info|force-cl-std|(?:no-|codegen-)?optimize|opt-disable|double-?GRF",
    r"|no[_-]vector[_-]decomposition|ffp-contract|fno-[a-z-]+|fpreserve-vec3-type|ftranslate-legacy-memory-intrinsics",
    r"|disable-finalizer-msg|(?:stateless-)?stack-mem-size|binary-format|runtime|target-features|flush-l3-for-global",
    r"|gpu-scope-fence-on-single-tile|library-compil(?:ation|e-simd)|(?:large|exp)-register-file(?:-size)?",
    r"|\d+-GRF-per-thread|enable-auto-large-GRF-mode|greater-than-4GB-buffer-required|has-buffer-offset-arg",
    r"|use-bindless-[a-z-]+|fp64-gen(?:-conv)?-emu|take-global-address|(?:load|store)-cache-default",
    r")(?:=[\w.,+=-]*)?$",
);
// What follows an option, such as a number or a kernel's name.
pattern!(VALUE, r"^\+?\w[\w.,+=-]*$");
pattern!(NUMBER, r"^(?:-?[0-9]+|0[xX][0-9a-fA-F]+|0[bB][01]+|true|false)$");
// A macro or an include path gives source nothing that it could not say itself, unless an option can be found inside it.
pattern!(HIDDEN_OPTION, r#"\s["'\\]*[-@]|igc_opts|Xfinalizer|llvm-options|visaopts|dump-|stats-file|[\x00-\x1f]"#);
pattern!(FINALIZER_FLAG, r"^-[A-Za-z][\w-]*$");
pattern!(FINALIZER_FILES, r"(?i)dump|output|file|stats|report|trace|decode|console|^-(?:dot|binary|debug)");
// IGC has over a thousand keys and adds more with each release. One that is set to a number can name no file, so it
// is safe unless it makes IGC use a place of its own.
pattern!(
    KEY_FOR_FILES,
    r"Dump|^Print|Log(?:ToErr)?$|Stats|Report|Metrics|Path$|Dir$|File(?:Name)?$|(?:Shader|SIP|Clang)Override|CommandLine",
    r"|^EnableVISA(?:Binary|Output|Slowpath|DotAll)$|^EnableDebugging$|^AddExtraIntfInfo$|^Selective(?:Hash|Function)",
);
pattern!(KEY, r"^[A-Za-z]\w*$");
pattern!(NAMES, r"^[\w,;:. -]*$");
pattern!(MALLOC_TUNABLES, r"^(?:glibc\.malloc\.\w+=\w+:?)+$");
pattern!(DEVICE, r"^[\w*:][\w .,:()*-]*$");

const KEYS_OF_OPTIONS: [&str; 4] = ["ExtraOCLOptions", "ExtraOCLInternalOptions", "VCApiOptions", "VCInternalOptions"];
const KEYS_OF_NAMES: [&str; 8] = [
    "CodeSchedulingConfig",
    "DisablePassToggles",
    "ForceAssignRhysicalReg",
    "ForcePrivateMemoryToSLMOnBuffers",
    "ForceSpillVariables",
    "SelectiveTrimming",
    "ShaderPassDisable",
    "VectorizerNameFilter",
];
/// The driver's and the allocator's, each with a number.
const OTHER_VARIABLES: [&str; 6] = [
    "MALLOC_CHECK_",
    "MALLOC_PERTURB_",
    "NEOReadDebugKeys",
    "NEO_CACHE_PERSISTENT",
    "NEO_FP64_EMULATION",
    "OverrideDefaultFP64Settings",
];
/// ocloc's flags that steer the build and name no file, each with whether it takes a value.
const OCLOC_FLAGS: [(&str, bool); 8] = [
    ("-32", false),
    ("-64", false),
    ("-exclude_ir", false),
    ("-force_stos_opt", false),
    ("--format", true),
    ("-heapless_mode", true),
    ("-revision_id", true),
    ("-stateful_address_mode", true),
];

/// Whether all of these build options, or internal options, may be used as they are.
pub fn is_safe_options(text: &str) -> bool {
    Screen::passes(|screen| screen.options(text))
}

pub fn is_safe_variable(name: &str, value: &str) -> bool {
    Screen::passes(|screen| screen.variable(name, value))
}

/// For ocloc or a driver.
pub fn is_safe_device(name: &str) -> bool {
    DEVICE.is_match(name)
}

/// For `--ocloc-flags`.
pub fn is_safe_ocloc_flags(text: &str) -> bool {
    Screen::passes(|screen| screen.ocloc_flags(text))
}

/// Whether `path` is in `folder` once all links are followed.
pub fn is_inside(path: &Path, folder: &Path) -> bool {
    let folder = Path::new(".").join(folder).canonicalize();
    matches!((path.canonicalize(), folder), (Ok(path), Ok(folder)) if path.starts_with(&folder))
}

/// The words as they are spelled, with their quotes and backslashes. A quote that is never closed takes the rest.
pub fn spelled_words(text: &str) -> Vec<&str> {
    pattern!(WORD, r#"(?s)(?:[^\s"'\\]|\\.?|"(?:[^"\\]|\\.?)*"?|'[^']*'?)+"#);
    WORD.find_iter(text).map(|word| word.as_str()).collect()
}

/// Each option as it is spelled, with the words after it that are no options.
pub fn split_options(text: &str) -> Vec<String> {
    let mut options: Vec<String> = Vec::new();
    for word in spelled_words(text) {
        let is_option = word.trim_start_matches(['"', '\'']).starts_with('-');
        let awaits_value = |last: &str| matches!(last, "-Xfinalizer" | "-llvm-options" | "-igc_opts");
        match options.last_mut() {
            Some(last) if !is_option || awaits_value(last) => *last += &format!(" {word}"),
            _ => options.push(word.into()),
        }
    }
    options
}

/// Gives the safe part of each setting, and remembers the rest.
#[derive(Default)]
pub struct Screen {
    pub left_out: Vec<String>,
}

impl Screen {
    fn passes<T>(screening: impl FnOnce(&mut Self) -> T) -> bool {
        let mut screen = Self::default();
        screening(&mut screen);
        screen.left_out.is_empty()
    }

    /// What to tell the user about the settings from `source`, if any were left out.
    pub fn note(&self, source: &str) -> Option<String> {
        let list = super::some_of(self.left_out.iter());
        let advice = "give them as flags if you trust them";
        (!list.is_empty()).then(|| format!("left out of {source}, as not known to be harmless ({advice}): {list}"))
    }

    fn keep_if(&mut self, is_safe: bool, text: &str) -> Option<String> {
        self.left_out.extend((!is_safe).then(|| text.into()));
        is_safe.then(|| text.into())
    }

    pub fn options(&mut self, text: &str) -> String {
        split_options(text).iter().filter_map(|option| self.option(option)).collect::<Vec<_>>().join(" ")
    }

    fn option(&mut self, option: &str) -> Option<String> {
        pattern!(KEYS, r#"^-igc_opts ?'([^'"\\]*)'$"#);
        pattern!(FINALIZER, r#"^(-Xfinalizer |-visaopts=)(?:'([^'"\\]*)'|"([^'"\\]*)"|([^'"\\ ]+))$"#);
        if let Some(found) = KEYS.captures(option) {
            let before = self.left_out.len();
            let kept = self.keys(&found[1]);
            let rebuilt = (!kept.is_empty()).then(|| format!("-igc_opts '{kept}'"));
            return if self.left_out.len() == before { Some(option.into()) } else { rebuilt };
        }
        if let Some(found) = FINALIZER.captures(option) {
            let (before, (_, [flag, flags])) = (self.left_out.len(), found.extract());
            let kept = self.finalizer_flags(flags);
            let rebuilt = (!kept.is_empty()).then(|| format!("{flag}\"{kept}\""));
            return if self.left_out.len() == before { Some(option.into()) } else { rebuilt };
        }
        let is_safe = if ["-D", "-I"].iter().any(|flag| option.trim_start_matches(['"', '\'']).starts_with(flag)) {
            !HIDDEN_OPTION.is_match(option) && shlex::split(option).is_some()
        } else {
            let mut words = option.split(' ');
            words.next().is_some_and(|flag| OPTION.is_match(flag))
                && words.all(|value| VALUE.is_match(value))
                && !HIDDEN_OPTION.is_match(option)
        };
        self.keep_if(is_safe, option)
    }

    /// The list of `-igc_opts`. IGC takes a name after a comma or a space, and a text value up to the next comma.
    fn keys(&mut self, list: &str) -> String {
        let mut entries: Vec<String> = Vec::new();
        for part in list.split(',') {
            for (index, word) in part.split_whitespace().enumerate() {
                match entries.last_mut() {
                    Some(last) if index > 0 && !word.contains('=') => *last += &format!(" {word}"),
                    _ => entries.push(word.into()),
                }
            }
        }
        let screen = |entry: &String| match entry.split_once('=') {
            Some((key, value)) if !value.contains('=') => Some(format!("{key}={}", self.key(key, value)?)),
            _ => self.keep_if(false, entry),
        };
        entries.iter().filter_map(screen).collect::<Vec<_>>().join(",")
    }

    /// vISA's flags, where any value has to be a number.
    fn finalizer_flags(&mut self, text: &str) -> String {
        let screen = |option: &String| {
            let mut words = option.split(' ');
            let is_safe_flag = |flag| FINALIZER_FLAG.is_match(flag) && !FINALIZER_FILES.is_match(flag);
            self.keep_if(words.next().is_some_and(is_safe_flag) && words.all(|value| NUMBER.is_match(value)), option)
        };
        split_options(text).iter().filter_map(screen).collect::<Vec<_>>().join(" ")
    }

    /// The safe part of the value of one of IGC's keys.
    fn key(&mut self, key: &str, value: &str) -> Option<String> {
        let kept = match key {
            "VISAOptions" => self.finalizer_flags(value),
            _ if KEYS_OF_OPTIONS.contains(&key) => self.options(value),
            _ => {
                let form = if KEYS_OF_NAMES.contains(&key) { &NAMES } else { &NUMBER };
                let is_safe = KEY.is_match(key) && !KEY_FOR_FILES.is_match(key) && form.is_match(value);
                return self.keep_if(is_safe, &format!("{key}={value}")).map(|_| value.into());
            }
        };
        Some(kept).filter(|kept| !kept.is_empty())
    }

    /// The safe part of its value.
    pub fn variable(&mut self, name: &str, value: &str) -> Option<String> {
        let is_safe = match name.strip_prefix("IGC_") {
            Some(key) => return self.key(key, value),
            None if name == "GLIBC_TUNABLES" => MALLOC_TUNABLES.is_match(value),
            None => OTHER_VARIABLES.contains(&name) && NUMBER.is_match(value),
        };
        self.keep_if(is_safe, &format!("{name}={value}")).map(|_| value.into())
    }

    pub fn device(&mut self, name: &str) -> Option<String> {
        self.keep_if(is_safe_device(name), name)
    }

    pub fn ocloc_flags(&mut self, text: &str) -> String {
        let screen = |option: &String| {
            let is_safe = match option.split_once(' ') {
                Some((flag, value)) => OCLOC_FLAGS.contains(&(flag, true)) && VALUE.is_match(value),
                None => OCLOC_FLAGS.contains(&(option, false)),
            };
            self.keep_if(is_safe, option)
        };
        split_options(text).iter().filter_map(screen).collect::<Vec<_>>().join(" ")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn switches_that_a_failure_may_need_stay_as_they_are() {
        for options in [
            "-cl-opt-disable -g -ze-opt-level=O2 -cl-std=CL3.0 -ze-exp-register-file-size 256",
            "-vc-codegen -doubleGRF -Xfinalizer '-printregusage -TotalGRFNum 256' -Xfinalizer -nolvn",
            r#"-DA="b c" -D B=1 "-DC=1 + 2" -I /home/my-lib/include"#,
            "-igc_opts 'EnableDPEmulation=1 DisableMemOpt=1, VISAOptions=-nolvn -noschedule'",
            "-ocl-version=300 -cl-ext=-all,+cl_khr_fp16 -cl-store-cache-default=7",
        ] {
            assert!(is_safe_options(options), "{options}");
            assert_eq!(Screen::default().options(options), options);
        }
    }

    #[test]
    fn options_for_files_are_left_out_in_every_spelling() {
        for (options, kept) in [
            ("-igc_opts 'ShaderDumpEnable=1,DisableMemOpt=1,DumpToCustomDir=/d' -g", "-igc_opts 'DisableMemOpt=1' -g"),
            ("-igc_opts'TotalGRFNum=256 ShaderDumpEnable=1'", "-igc_opts 'TotalGRFNum=256'"),
            ("-igc_opts 'VISAOptions=-nolvn -asmOutput /d,LLVMCommandLine=-x'", "-igc_opts 'VISAOptions=-nolvn'"),
            ("-igc_opts 'ExtraOCLOptions=-Xfinalizer -dumpcommonisa'", ""),
            ("-igc_opts -g 'ShaderDumpEnable=1'", ""),
            (r#""-igc_opts 'ShaderDumpEnable=1'" -w"#, "-w"),
            (r#"-DA="-igc_opts 'ShaderDumpEnable=1'""#, ""),
            ("-cl-x-igc_opts -DA='ShaderDumpEnable=1'", "-DA='ShaderDumpEnable=1'"),
            (r#"-DA="b -dump-asm" -DB="open"#, ""),
            ("-vc-codegen -Xfinalizer '-nolvn -outputIsaasmName /d'", "-vc-codegen -Xfinalizer \"-nolvn\""),
            ("-llvm-options '-info-output-file=/d' -stats-file /d -dump-llvm-ir -dump-opt-llvm=/d", ""),
            ("-g -s /etc/passwd -w @/d", "-g"),
        ] {
            assert!(!is_safe_options(options), "{options}");
            assert_eq!(Screen::default().options(options), kept, "{options}");
            assert!(is_safe_options(kept), "{kept}");
        }
    }

    #[test]
    fn only_known_variables_are_safe() {
        let is_safe = |text: &str| text.split_once('=').is_some_and(|(name, value)| is_safe_variable(name, value));
        let safe = ["IGC_TotalGRFNum=256", "IGC_VISAOptions=-nolvn", "IGC_LscLoadCacheControlOverride=0x2"];
        assert!(safe.into_iter().chain(["GLIBC_TUNABLES=glibc.malloc.perturb=165"]).all(is_safe));
        for variable in [
            "LD_PRELOAD=1",
            "PATH=bin",
            "IGC_ShaderDumpEnable=1",
            "IGC_LibClangOverride=1",
            "IGC_LLVMCommandLine=-load=x.so",
            "IGC_NewKey=/d",
            "IGC_VISAOptions=-extraIntfFile 1",
            "IGC_VCInternalOptions=-stats-file=/d",
        ] {
            assert!(!is_safe(variable), "{variable}");
        }
    }

    #[test]
    fn devices_and_flags_of_ocloc_name_no_file() {
        assert!(["dg2,pvc", "12.55.8", "Intel(R) Arc"].into_iter().all(is_safe_device));
        assert!(!["../dg2", "-file", ""].into_iter().any(is_safe_device));
        assert_eq!(Screen::default().ocloc_flags("-cache_dir /d --format zebin -o x -64"), "--format zebin -64");
    }
}
