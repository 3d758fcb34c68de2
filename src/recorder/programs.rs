//! From what an application gave its driver to the modules or the source that a recording keeps.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use anyhow::{Context, Result, bail, ensure};
use object::read::archive::ArchiveFile;
use object::{Object, ObjectSection};
use rspirv::spirv::Decoration;
use rustc_hash::FxHashMap;
use sha2::{Digest as _, Sha256};

use super::format::StoredProgram;
use super::parameters::pass_variables;
use super::variables::{self, Variable};
use super::wire::{self, Bytes, Form};
use crate::launch::{Digest, Signature};
use crate::process::lock;
use crate::spirv::{self, Id, Module, Op};

/// Intel's names for these sections: in a zebin, and then in the format before it.
const SPIRV_SECTIONS: [&str; 2] = [".spv", "SPIRV Object"];
const OPTIONS_SECTIONS: [&str; 2] = [".misc.buildOptions", "BuildOptions"];
const CONSTANT_IDS_SECTION: &str = ".misc.specConstantsIds";
const CONSTANT_VALUES_SECTION: &str = ".misc.specConstantsValues";

pub struct Program {
    units: Vec<Unit>,
    /// The name and the bytes of each unit's file.
    files: Vec<(String, Bytes)>,
    link_options: String,
    has_variables: bool,
    kernels: Mutex<FxHashMap<String, Arc<Kernel>>>,
}

struct Unit {
    id: u64,
    /// `None` for a source.
    module: Option<Module>,
    code: Bytes,
    options: String,
    constants: Vec<(u32, u64)>,
}

/// What a recording holds of a kernel's program.
pub struct Kept {
    pub stored: StoredProgram,
    /// The name and the bytes of each file that it names.
    pub files: Vec<(String, Bytes)>,
}

pub struct Kernel {
    name: String,
    /// The place of its unit.
    own: usize,
    /// By the variables that are passed as parameters.
    kept: Mutex<FxHashMap<Vec<Id>, Option<Arc<Kept>>>>,
    stored: StoredProgram,
    pub identity: Digest,
    /// `None` in a source.
    pub signature: Option<Signature>,
    pub variables: Vec<Variable>,
}

impl Program {
    /// The error is why its launches are left out.
    pub fn new(program: &wire::Program) -> Result<Self> {
        let unit = |unit: &wire::Unit| Unit::new(unit, if program.units.len() == 1 { &program.binary } else { &[] });
        let units = program.units.iter().map(unit).collect::<Result<Vec<_>>>()?;
        ensure!(
            units.len() == 1 || units.iter().all(|unit| unit.module.is_some()),
            "its program is linked from several parts, and not all are SPIR-V"
        );
        let file = |unit: &Unit| file(unit.code.clone(), if unit.module.is_some() { "spv" } else { "cl" });
        let (files, link_options) = (units.iter().map(file).collect(), program.link_options.clone());
        Ok(Self { units, files, link_options, has_variables: program.has_variables, kernels: Mutex::default() })
    }

    pub fn kernel(&self, name: &str) -> Result<Arc<Kernel>> {
        let mut kernels = lock(&self.kernels);
        if !kernels.contains_key(name) {
            kernels.insert(name.into(), self.find_kernel(name)?.into());
        }
        Ok(kernels[name].clone())
    }

    fn find_kernel(&self, name: &str) -> Result<Kernel> {
        let has_it = |unit: &Unit| unit.module.as_ref().is_none_or(|it| it.entry_points().any(|it| it.name == name));
        let own = self.units.iter().position(has_it).context("its module has no entry point of that name")?;
        let unit = &self.units[own];
        let others = self.files.iter().enumerate().filter(|(index, _)| *index != own);
        let options = [unit.options.trim(), self.link_options.trim()].join(" ");
        let stored = StoredProgram {
            code: self.files[own].0.clone(),
            linked: others.map(|(_, (name, _))| name.clone()).collect(),
            options: options.trim().into(),
            spec_constants: self.constants()?,
            passed_variables: 0,
        };
        let modules: Vec<_> = self.units.iter().filter_map(|unit| Some((unit.id, unit.module.as_ref()?))).collect();
        let variables = match unit.module {
            Some(_) => variables::used_by(&modules, own, name),
            None => {
                // A driver may count constants, and OpenCL C has no other such variables before version 2.
                let is_recent = unit.options.contains("-cl-std=") && !unit.options.contains("-cl-std=CL1.");
                Vec::from_iter((self.has_variables && is_recent).then(|| Variable::any_of(unit.id)))
            }
        };
        let signature = unit.module.as_ref().map(|module| Signature::of(module, Some(name))).transpose()?;
        Ok(Kernel {
            name: name.into(),
            own,
            kept: Mutex::default(),
            identity: Sha256::digest(serde_json::to_vec(&stored)?).into(),
            stored,
            signature,
            variables,
        })
    }

    /// With these variables as parameters of the kernel, if they can be.
    pub fn kept(&self, kernel: &Kernel, passed: &[&Variable]) -> Option<Arc<Kept>> {
        let unit = &self.units[kernel.own];
        let id = |variable: &&Variable| (variable.key.0 == unit.id && !variable.is_shared).then_some(variable.key.1);
        let ids = passed.iter().map(id).collect::<Option<Vec<_>>>()?;
        let keep = |ids: &Vec<Id>| {
            let mut files = self.files.clone();
            if !ids.is_empty() {
                files[kernel.own] =
                    file(pass_variables(unit.module.as_ref()?, &kernel.name, ids)?.to_bytes().into(), "spv");
            }
            let stored = StoredProgram {
                code: files[kernel.own].0.clone(),
                passed_variables: ids.len(),
                ..kernel.stored.clone()
            };
            Some(Kept { stored, files }.into())
        };
        lock(&kernel.kept).entry(ids).or_insert_with_key(keep).clone()
    }

    fn constants(&self) -> Result<Vec<(u32, u64)>> {
        let all: BTreeMap<_, _> = self.units.iter().flat_map(|unit| unit.constants.iter().copied()).collect();
        let all = Vec::from_iter(all);
        let agrees = |unit: &Unit| {
            let given = |values| unit.module.iter().flat_map(move |module| module.given_constants(values));
            let bits = |values| given(values).map(|constant| (constant.position, constant.bits));
            bits(&all).eq(bits(&unit.constants))
        };
        ensure!(self.units.iter().all(agrees), "its linked modules give one spec constant different values");
        Ok(all)
    }
}

impl Unit {
    /// `built` is the driver's binary of this unit alone, or empty.
    fn new(unit: &wire::Unit, built: &[u8]) -> Result<Self> {
        let constants = unit.constants.iter().map(|constant| (constant.id as u32, constant.bits)).collect();
        let mut own =
            Self { id: unit.id, module: None, code: unit.code.clone(), options: unit.options.clone(), constants };
        if spirv::is_binary(&unit.code) {
            own.module = Some(parse(&own.code)?);
            return Ok(own);
        }
        let Some(binary) = Binary::find(&unit.code).or_else(|| Binary::find(built)) else {
            ensure!(unit.form != Form::Spirv, "its program was given as an IL that is not SPIR-V");
            ensure!(
                unit.form == Form::Source,
                "its program is a binary that holds no SPIR-V, or a source with headers"
            );
            return Ok(own);
        };
        let module = parse(binary.spirv)?;
        if unit.form == Form::Binary {
            let is_settable =
                |it: &spirv::Instruction| it.op == Op::Decorate && it.word(1) == Decoration::SpecId as u32;
            if binary.constants.is_empty() && module.globals().iter().any(is_settable) {
                bail!("its program is a binary that does not say what its spec constants were");
            }
            (own.options, own.constants) = (binary.options.unwrap_or(own.options), binary.constants);
        }
        Ok(Self { module: Some(module), code: binary.spirv.to_vec().into(), ..own })
    }
}

fn file(bytes: Bytes, extension: &str) -> (String, Bytes) {
    (format!("{}.{extension}", hex::encode(Sha256::digest(&*bytes))), bytes)
}

fn parse(bytes: &[u8]) -> Result<Module> {
    Module::from_bytes(bytes).context("its module cannot be read")
}

/// What one of Intel's device binaries was made from.
struct Binary<'a> {
    spirv: &'a [u8],
    options: Option<String>,
    constants: Vec<(u32, u64)>,
}

impl<'a> Binary<'a> {
    /// An archive has a binary for each device, all from the same module.
    fn find(bytes: &'a [u8]) -> Option<Self> {
        match ArchiveFile::parse(bytes) {
            Ok(archive) => archive.members().find_map(|member| Self::read(member.ok()?.data(bytes).ok()?)),
            Err(_) => Self::read(bytes),
        }
    }

    fn read(bytes: &'a [u8]) -> Option<Self> {
        let elf = object::File::parse(bytes).ok()?;
        let section = |name| elf.section_by_name(name)?.data().ok();
        let spirv = SPIRV_SECTIONS.into_iter().find_map(section).filter(|bytes| spirv::is_binary(bytes))?;
        let options = OPTIONS_SECTIONS.into_iter().find_map(section);
        let options = options.map(|bytes| String::from_utf8_lossy(bytes).trim_end_matches('\0').into());
        let ids = section(CONSTANT_IDS_SECTION).unwrap_or_default().as_chunks().0.iter();
        let values = section(CONSTANT_VALUES_SECTION).unwrap_or_default().as_chunks().0.iter();
        let constants =
            ids.zip(values).map(|(id, bits)| (u32::from_le_bytes(*id), u64::from_le_bytes(*bits))).collect();
        Some(Self { spirv, options, constants })
    }
}
