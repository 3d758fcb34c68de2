//! `devices`: what is installed and usable, and how to get the rest.

use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Result, ensure};
use serde::Serialize;

use crate::drivers::{self, Api, DeviceInfo};
use crate::oracle::{Flags, OracleArgs, values};
use crate::process::{Cancel, Command, find_program};
use crate::run::{Label, Settings};
use crate::targets::{IGC_REPLAY, OCLOC, Target, XE_EMULATOR};

const FORMAT: u32 = 1;
const VERSION_TIMEOUT: Duration = Duration::from_secs(30);

const GET_OPENCL: &str = "for an Intel GPU: sudo apt install intel-opencl-icd, and join the `render` group
for the CPU, without root: micromamba create -p ~/pocl -c conda-forge pocl-cpu
  export OCL_ICD_VENDORS=~/pocl/etc/OpenCL/vendors OPENCL_DYLIB_PATH=~/pocl/lib/libOpenCL.so.1";
const GET_LEVEL_ZERO: &str = "for an Intel GPU: sudo apt install libze1 libze-intel-gpu1, and join the `render` group
  (on Debian 12 the packages are libze1 and intel-opencl-icd)";
const WITHOUT_GPU: &str = "Intel's driver also compiles with no GPU: docs/devices.md has the settings";
const GET_SPIRV_TOOLS: &str = "sudo apt install spirv-tools
without root: apt-get download spirv-tools && dpkg -x spirv-tools_*.deb ~/spirv-tools
  export PATH=~/spirv-tools/usr/bin:$PATH";
const GET_OCLOC: &str = "sudo apt install intel-ocloc (on Debian 12: intel-opencl-icd)
without root: unpack it and its libraries with apt-get download and dpkg -x, then set PATH and LD_LIBRARY_PATH";
const GET_REPLAY: &str = "it needs a current ocloc, which --ocloc can name; docs/install.md says how to get one";

/// List drivers, devices and helper tools, and say how to get what is missing
#[derive(clap::Args)]
pub struct Args {
    /// Take the environment, launcher and ocloc of this oracle file
    #[arg(long, value_name = "FILE")]
    oracle: Option<String>,
    /// An environment variable for the drivers; repeatable
    #[arg(long, value_name = "NAME=VALUE", value_parser = values::variable)]
    env: Vec<(String, String)>,
    /// Words to put before the process that loads a driver, such as 'ssh HOST'
    #[arg(long, value_name = "COMMAND", value_parser = values::command)]
    launcher: Option<String>,
    /// The ocloc to look at
    #[arg(long, value_name = "PATH")]
    ocloc: Option<PathBuf>,
    /// Print one JSON object
    #[arg(long)]
    json: bool,
}

#[derive(Serialize)]
struct Inventory {
    format: u32,
    apis: Vec<Drivers>,
    tools: Vec<Tool>,
}

#[derive(Serialize)]
struct Drivers {
    api: Api,
    devices: Vec<Device>,
    problem: Option<String>,
    how_to_get: Option<String>,
}

#[derive(Serialize)]
struct Device {
    #[serde(flatten)]
    info: DeviceInfo,
    executes: bool,
    problem: Option<String>,
}

#[derive(Serialize)]
struct Tool {
    name: &'static str,
    purpose: &'static str,
    version: Option<String>,
    problem: Option<String>,
    how_to_get: Option<&'static str>,
}

pub fn main(args: Args) -> Result<ExitCode> {
    let Args { oracle, env, launcher, ocloc, json } = args;
    let settings = OracleArgs { oracle, flags: Flags { ocloc, env, launcher, ..Flags::default() } }.load()?.settings();
    let apis = vec![drivers(Api::Opencl, GET_OPENCL, &settings)?, drivers(Api::LevelZero, GET_LEVEL_ZERO, &settings)?];
    let inventory = Inventory { format: FORMAT, apis, tools: tools(&settings) };
    let text = if json { serde_json::to_string(&inventory)? + "\n" } else { inventory.text() };
    super::print(text)?;
    Ok(ExitCode::SUCCESS)
}

fn drivers(api: Api, advice: &str, settings: &Settings) -> Result<Drivers> {
    let listed = drivers::list(api, settings)?;
    let try_out = |info: &DeviceInfo| {
        let chosen = Settings { device: Some(info.index.to_string()), ..settings.clone() };
        let executes = || drivers::Device::open(api, &chosen)?.executes(&Cancel::default());
        let tried = if info.spirv.is_some() { executes() } else { Ok(false) };
        let problem = tried.as_ref().err().map(|error| format!("{error:#}"));
        Device { info: info.clone(), executes: tried.unwrap_or(false), problem }
    };
    let devices: Vec<_> = listed.iter().flatten().map(try_out).collect();
    let is_usable = devices.iter().any(|device| device.info.spirv.is_some());
    let how_to_get = (!is_usable).then(|| format!("{advice}\n{WITHOUT_GPU}"));
    Ok(Drivers { api, devices, problem: listed.err(), how_to_get })
}

fn tools(settings: &Settings) -> Vec<Tool> {
    let tool = |name, purpose, advice, found: Result<String>| Tool {
        name,
        purpose,
        how_to_get: found.is_err().then_some(advice),
        problem: found.as_ref().err().map(|error| format!("{error:#}")),
        version: found.ok(),
    };
    let spirv_tool = |name, purpose| tool(name, purpose, GET_SPIRV_TOOLS, version(name));
    let here = Settings { ocloc: settings.ocloc.clone(), env: settings.env.clone(), ..Settings::default() };
    vec![
        spirv_tool("spirv-val", "keeps candidates valid"),
        spirv_tool("spirv-as", "reads assembly text"),
        tool(OCLOC.name(), "compiles with no GPU", GET_OCLOC, parts(OCLOC, &here)),
        tool(IGC_REPLAY.name(), "finds miscompiles with no GPU", GET_REPLAY, parts(IGC_REPLAY, &here)),
        tool(XE_EMULATOR.name(), "runs machine code with no GPU", GET_OCLOC, parts(XE_EMULATOR, &here)),
    ]
}

fn version(name: &str) -> Result<String> {
    let path = find_program(name)?;
    let output = Command::new(&path).arg("--version").timeout(VERSION_TIMEOUT).run()?;
    ensure!(output.succeeded(), "{} {}: {}", path.display(), output.exit, output.text().trim());
    let words: Vec<_> = output.text().split_whitespace().take(2).map(String::from).collect();
    Ok(format!("{} at {}", words.join(" "), path.display()))
}

fn parts(target: &dyn Target, settings: &Settings) -> Result<String> {
    let tools = target
        .open(settings)?
        .describe()
        .into_iter()
        .filter(|(label, _)| !matches!(label, Label::Device | Label::Other("executes")));
    Ok(tools.map(|(label, value)| format!("{label} {value}")).collect::<Vec<_>>().join(", "))
}

impl Inventory {
    fn text(&self) -> String {
        let mut text = String::new();
        let mut add = |depth: usize, lines: Option<&str>| {
            lines.into_iter().flat_map(str::lines).for_each(|line| text += &format!("{}{line}\n", "  ".repeat(depth)));
        };
        for drivers in &self.apis {
            add(0, Some(&drivers.api.to_string()));
            for Device { info, executes, problem } in &drivers.devices {
                let ability = match (&info.spirv, executes) {
                    (None, _) => "",
                    (_, true) => ": compiles and executes",
                    (_, false) => ": executes nothing",
                };
                add(1, Some(&format!("{info}{ability}")));
                add(2, problem.as_deref());
            }
            add(1, drivers.problem.as_ref().map(|problem| format!("no device: {problem}")).as_deref());
            add(2, drivers.how_to_get.as_deref());
        }
        add(0, Some("Tools"));
        for Tool { name, purpose, version, problem, how_to_get } in &self.tools {
            add(1, Some(&format!("{name} ({purpose}): {}", version.as_deref().unwrap_or("missing"))));
            add(2, problem.as_deref());
            add(2, *how_to_get);
        }
        text
    }
}
