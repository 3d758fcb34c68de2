//! Which device `--device` means.

use std::fmt;

use anyhow::{Result, bail};

use super::protocol::DeviceInfo;

pub fn choose(devices: &[DeviceInfo], wanted: Option<&str>) -> Result<DeviceInfo> {
    let by_index = wanted.and_then(|wanted| devices.get(wanted.parse::<usize>().ok()?));
    let part = wanted.unwrap_or_default().to_lowercase();
    let by_uuid = devices.iter().filter(|device| device.uuid.as_ref() == Some(&part)).collect();
    let holding = |text: fn(&DeviceInfo) -> &String| -> Vec<_> {
        devices.iter().filter(|device| text(device).to_lowercase().contains(&part)).collect()
    };
    let matches =
        [by_index.into_iter().collect(), by_uuid, holding(|device| &device.name), holding(|device| &device.platform)];
    let matches = matches.into_iter().find(|found| !found.is_empty()).unwrap_or_default();
    let usable: Vec<_> = matches.iter().copied().filter(|device| device.spirv.is_some()).collect();
    let default = usable.iter().find(|device| wanted.is_none() && device.is_intel && device.is_gpu);
    let problem = match (default, &usable[..], &matches[..]) {
        (Some(device), ..) | (_, [device], _) => return Ok((*device).clone()),
        (_, [], []) => format!("no device matches --device {:?}", wanted.unwrap_or_default()),
        (_, [], [device]) => format!("{:?} takes no SPIR-V", device.name),
        (_, [], _) => "none of these devices takes SPIR-V".into(),
        _ => "several devices would do".into(),
    };
    let choices: String = devices.iter().map(|device| format!("\n  {device}")).collect();
    bail!("{problem}. --device takes an index, a UUID or part of a name:{choices}")
}

impl fmt::Display for DeviceInfo {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let spirv = self.spirv.as_deref().unwrap_or("takes no SPIR-V");
        let uuid = self.uuid.as_ref().map(|uuid| format!("; UUID {uuid}")).unwrap_or_default();
        write!(out, "{}: {} ({}, driver {}; {spirv}{uuid})", self.index, self.name, self.platform, self.driver_version)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn devices(names: &[&str]) -> Vec<DeviceInfo> {
        let device = |(index, name): (usize, &&str)| DeviceInfo {
            index,
            name: name.to_string(),
            uuid: Some(format!("{index}a-b")),
            platform: format!("Platform{index}"),
            driver_version: "1".into(),
            is_gpu: name.contains("GPU"),
            is_intel: name.contains("Intel"),
            spirv: (!name.contains("old")).then(|| "SPIR-V 1.2".into()),
        };
        names.iter().enumerate().map(device).collect()
    }

    fn chosen(names: &[&str], wanted: Option<&str>) -> Result<usize, String> {
        choose(&devices(names), wanted).map(|device| device.index).map_err(|error| error.to_string())
    }

    #[test]
    fn the_default_is_an_intel_gpu_or_else_the_only_one_that_takes_spirv() {
        assert_eq!(chosen(&["Intel CPU", "other GPU", "Intel GPU"], None), Ok(2));
        assert_eq!(chosen(&["old CPU", "new CPU"], None), Ok(1));
        let listed = chosen(&["Intel CPU", "other GPU"], None).unwrap_err();
        assert!(listed.contains("0: Intel CPU") && listed.contains("1: other GPU"), "{listed}");
    }

    #[test]
    fn a_device_is_named_by_index_uuid_name_or_platform() {
        let names = ["old CPU", "Intel GPU A770", "Intel GPU B580"];
        assert_eq!(chosen(&names, Some("2")), Ok(2));
        assert_eq!(chosen(&names, Some("1A-B")), Ok(1));
        assert_eq!(chosen(&names, Some("770")), Ok(1));
        assert_eq!(chosen(&names, Some("b58")), Ok(2));
        assert_eq!(chosen(&names, Some("platform1")), Ok(1));
        assert!(chosen(&names, Some("intel")).unwrap_err().starts_with("several"));
        assert!(chosen(&names, Some("0")).unwrap_err().starts_with("\"old CPU\" takes no SPIR-V"));
        assert!(chosen(&names, Some("dg2")).unwrap_err().starts_with("no device matches"));
    }
}
