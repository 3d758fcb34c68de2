//! Recordings of an application's launches: the library that goes into it, the end that `capture` runs, and the reader.

mod addresses;
mod arguments;
mod contents;
mod conversation;
mod format;
mod parameters;
mod programs;
mod read;
mod session;
mod tally;
#[cfg(test)]
mod tests;
mod variables;
#[path = "library/wire.rs"]
mod wire;
mod write;

pub use format::{Ending, GroupSize, LeftOut, Summary};
pub use read::{Code, Entry, Program, Recording, Written};
pub use session::Session;
pub use tally::Limits;

#[cfg(fuzzing)]
pub fn fuzz(data: &[u8]) {
    let (journal, contents) = data.split_at(data.iter().position(|&byte| byte == 0).unwrap_or(data.len()));
    let dir = tempfile::tempdir().unwrap();
    let folder = dir.path().join(format::FOLDER);
    std::fs::create_dir_all(folder.join(format::PROGRAMS)).unwrap();
    std::fs::write(folder.join(format::JOURNAL), journal).unwrap();
    std::fs::write(folder.join(format::CONTENTS), contents.get(1..).unwrap_or_default()).unwrap();
    let Ok(recording) = Recording::open(dir.path()) else { return };
    for entry in recording.launches() {
        drop((entry.device.for_ocloc(), recording.program(entry)));
        drop(recording.read_launch(entry).and_then(|launch| recording.written(entry, &launch)));
    }
}
