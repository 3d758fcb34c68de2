//! `--oracle ocloc`.

use anyhow::Result;

use super::{Capabilities, Compile, Repro, Target, Variant, variants};
use crate::igc::ocloc::{self, flags};
use crate::run::{MODULE_NAME, Outcome, Settings, Tool, Variable};

pub const OCLOC: &dyn Target = &Ocloc;

struct Ocloc;

impl Target for Ocloc {
    fn name(&self) -> &'static str {
        "ocloc"
    }

    fn capabilities(&self) -> Capabilities {
        Capabilities { builds: true, takes_options: true, is_offline: true, ..Capabilities::default() }
    }

    fn open(&self, settings: &Settings) -> Result<Box<dyn Tool>> {
        Ok(Box::new(ocloc::Ocloc::open(settings)?))
    }

    fn repro(&self, settings: &Settings, _launched: bool) -> Repro {
        Repro::Ocloc(Compile {
            program: flags::program(settings).display().to_string(),
            arguments: flags::arguments(settings, MODULE_NAME),
            fewer_arguments: flags::without_bindful(settings).map(|fewer| flags::arguments(&fewer, MODULE_NAME)),
            refusals_of_a_flag: &ocloc::NO_BINDFUL,
            constants: flags::constant_lines(settings),
            broken_setup: [&ocloc::UNKNOWN_DEVICE[..], &ocloc::UNKNOWN_FLAG, &ocloc::NO_IGC].concat(),
            success: ocloc::SUCCESS,
        })
    }

    fn variables(&self, settings: &Settings) -> Vec<Variable> {
        flags::variables(settings, None)
    }

    fn warnings(&self, settings: &Settings, _launched: bool) -> Vec<&'static str> {
        Vec::from_iter(settings.device.is_none().then_some("no --device was given, so ocloc compiles for dg2"))
    }

    fn doubt_about_pass(&self, outcome: &Outcome) -> Option<String> {
        let doubt =
            "ocloc exits 0, but neither leaves a binary nor says that it built one; a wrapper must pass on its status";
        (outcome.kernels.is_none() && !outcome.log.contains(ocloc::SUCCESS)).then(|| doubt.into())
    }

    fn describe_pass(&self, settings: &Settings, outcome: &Outcome, _launched: bool) -> Option<String> {
        let unseen = if outcome.kernels.is_some() { "" } else { ", nor would a missing kernel, as it left no binary" };
        let device = flags::device(settings);
        Some(format!("the input builds for {device}; ocloc runs nothing, so a wrong result would not show{unseen}"))
    }

    fn variants(&self, settings: &Settings, launch_is_refused: bool) -> Result<Vec<Variant>> {
        let version = variants::igc_version(&*self.open(settings)?).unwrap_or_default();
        let switched = variants::switched(settings, &version, launch_is_refused);
        let mut all = variants::with_optimiser_toggled(switched, settings, "-cl-opt-disable");
        all.extend(self.other_devices(settings).into_iter().map(variants::on_device));
        Ok(all)
    }

    fn other_devices(&self, settings: &Settings) -> Vec<&'static str> {
        flags::DEVICES.into_iter().filter(|device| *device != flags::device(settings)).collect()
    }
}
