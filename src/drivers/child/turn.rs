//! Launches on one GPU take turns, through a lock on the machine that has it. So do those of separate reductions.

use std::fs::{File, OpenOptions};
use std::os::unix::fs::OpenOptionsExt as _;

use anyhow::{Context as _, Result};

use crate::drivers::protocol::DeviceInfo;

/// The turn ends with the process, unless it ends well before.
pub struct Held {
    /// Not empty while a launch is under way, nor after one that hung, failed or was killed.
    file: File,
    pub follows_trouble: bool,
}

impl Held {
    pub fn take(device: &DeviceInfo) -> Result<Self> {
        let identity = device.uuid.as_ref().unwrap_or(&device.name);
        let device: String = identity.chars().filter(char::is_ascii_alphanumeric).take(100).collect();
        let user = rustix::process::getuid().as_raw();
        // Not TMPDIR, which differs from child to child.
        let path = format!("/tmp/spirv-shrink-turn-{user}-{device}.lock");
        let take = || {
            let file =
                OpenOptions::new().append(true).create(true).mode(0o600).custom_flags(libc::O_NOFOLLOW).open(&path)?;
            file.lock()?;
            let follows_trouble = file.metadata()?.len() > 0;
            file.set_len(1).map(|()| Self { file, follows_trouble })
        };
        take().with_context(|| format!("cannot lock {path}; --parallel-launches does without it"))
    }

    pub fn end_well(self) {
        // If the mark stays, the next launch only checks the device for nothing.
        let _ = self.file.set_len(0);
    }
}
