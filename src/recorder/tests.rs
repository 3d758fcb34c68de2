//! The reader, on recordings that are made here. `tests/cli/drivers` has those of real applications.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use sha2::{Digest as _, Sha256};
use tempfile::TempDir;

use super::contents::{self, CHUNK_BYTES, Unfinished};
use super::format::{self, Blob, Device, Record, StoredAllocation, StoredArg, StoredLaunch, StoredProgram};
use super::write::Writer;
use super::{Ending, GroupSize, Recording, Written};
use crate::drivers::Api;
use crate::launch::{Arg, Data, Pointer};

const TABLE: u64 = 0x7f11_2233_1000;
const TARGET: u64 = 0x7f11_2233_2000;

fn words(words: &[u64]) -> Vec<u8> {
    words.iter().flat_map(|word| word.to_le_bytes()).collect()
}

fn store(writer: &mut Writer, bytes: &[u8]) -> Blob {
    let mut blob = Unfinished::default();
    writer.contents.extend(&mut blob, bytes).unwrap();
    writer.contents.finish(blob).unwrap()
}

fn device(pci_id: Option<u32>, ip_version: Option<u32>) -> Device {
    Device { api: Api::Opencl, name: "a \u{1b}[2Jdevice".into(), pci_id, ip_version }
}

/// One launch, whose value points to a table. The kernel keeps the table's first pointer, overwrites half of the second
/// and all of the third, and stores a new one.
fn example() -> TempDir {
    let dir = TempDir::new().unwrap();
    let mut writer = Writer::create(dir.path().join(format::FOLDER)).unwrap();
    let code = format!("{}.cl", hex::encode(Sha256::digest("kernel")));
    let program = StoredProgram {
        code: code.clone(),
        linked: vec![],
        options: "-g".into(),
        spec_constants: vec![],
        passed_variables: 0,
    };
    let mut allocation = |address, before: &[u64]| StoredAllocation {
        address: Some(address),
        image: None,
        before: store(&mut writer, &words(before)),
    };
    let allocations = vec![allocation(TABLE, &[TARGET + 8, TARGET, TARGET, TARGET + 9]), allocation(TARGET, &[5])];
    let launch = StoredLaunch {
        index: 3,
        kernel: "k".into(),
        program: writer.program(&program, &[(code, b"kernel".to_vec().into())]).unwrap(),
        device: device(None, None),
        global: vec![1],
        local: vec![1],
        group_size: GroupSize::Given,
        offset: vec![0],
        sub_group_size: None,
        doubt: None,
        executes_nothing: false,
        allocations,
        args: vec![StoredArg::Value(hex::encode(words(&[9, TABLE])))],
    };
    writer.record(&Record::Launch(launch.into())).unwrap();
    let after = [&[TARGET + 8, TARGET >> 32 << 32 | 6, 7, TABLE][..], &[8]].map(|it| store(&mut writer, &words(it)));
    writer.record(&Record::End { index: 3, ending: Ending::Finished, after: Ok(after.into()) }).unwrap();
    dir
}

fn file(dir: &TempDir, name: &str) -> PathBuf {
    dir.path().join(format::FOLDER).join(name)
}

fn edited(from: &str, to: &str) -> TempDir {
    let dir = example();
    let journal = fs::read_to_string(file(&dir, format::JOURNAL)).unwrap();
    assert!(journal.contains(from), "{journal}");
    fs::write(file(&dir, format::JOURNAL), journal.replacen(from, to, 1)).unwrap();
    dir
}

fn error(dir: &Path) -> String {
    let read_all = || {
        let recording = Recording::open(dir)?;
        let entry = &recording.launches()[0];
        recording.program(entry)?;
        recording.written(entry, &recording.read_launch(entry)?)
    };
    format!("{:#}", read_all().err().expect("it is refused"))
}

#[test]
fn addresses_become_pointers_and_no_comparison_sees_one() {
    let dir = example();
    let recording = Recording::open(dir.path()).unwrap();
    let entry = &recording.launches()[0];
    assert_eq!(entry.device.name, "a  [2Jdevice");
    let launch = recording.read_launch(entry).unwrap();
    let to = |allocation, offset| Pointer { allocation, offset };
    assert_eq!(launch.args, [Arg::Value(Data { bytes: words(&[9, 0]).into(), pointers: vec![(8, to(0, 0))] })]);
    let pointers = vec![(0, to(1, 8)), (8, to(1, 0)), (16, to(1, 0))];
    assert_eq!(launch.allocations[0].data, Data { bytes: words(&[0, 0, 0, TARGET + 9]).into(), pointers });

    let Written::Known(buffers) = recording.written(entry, &launch).unwrap() else { panic!("it has an end") };
    assert_eq!([&buffers[0].bytes[..8], &buffers[0].bytes[16..24], &buffers[1].bytes], [0, 7, 8].map(u64::to_le_bytes));
    assert_eq!(buffers[0].unspecified, Vec::from_iter((8..16).chain(24..32)));
}

#[test]
fn a_torn_last_line_is_dropped() {
    let dir = example();
    let journal = fs::read(file(&dir, format::JOURNAL)).unwrap();
    fs::write(file(&dir, format::JOURNAL), &journal[..journal.len() - 9]).unwrap();
    let recording = Recording::open(dir.path()).unwrap();
    assert_eq!(recording.launches()[0].ending, Ending::Running);
    assert!(recording.summary().is_none());
}

#[test]
fn a_journal_that_lies_is_refused() {
    for (from, to, said) in [
        ("recording\":1", "recording\":2", "it has format 2"),
        ("\"program\":0", "\"program\":1", "line 3 of its journal is damaged"),
        ("{\"end\":{\"index\":3", "{\"end\":{\"index\":4", "line 4"),
        ("\"code\":\"", "\"code\":\"../", "no digest"),
        ("\"linked\":[]", "\"linked\":[\"/etc/passwd\"]", "no digest"),
        ("\"size\":32", "\"size\":18446744073709551615", "more memory than a launch can"),
        ("\"size\":32", "\"size\":24", "not what was recorded"),
        ("\"at\":0", "\"at\":18446744073709551615", "cut short"),
        ("\"args\":[", "\"args\":[{\"image\":{\"allocation\":2}},", "leads nowhere"),
        (
            "\"args\":[",
            "\"args\":[{\"pointer\":{\"allocation\":1,\"offset\":0}},",
            "not those that its arguments reach",
        ),
        ("\"Ok\":[", "\"Ok\":[{\"at\":0,\"size\":1},", "changes its size"),
    ] {
        let error = error(edited(from, to).path());
        assert!(error.contains(said), "{to}: {error}");
    }
}

#[test]
fn no_link_is_followed_and_no_pipe_is_waited_for() {
    let program = format!("{}/{}.cl", format::PROGRAMS, hex::encode(Sha256::digest("kernel")));
    for name in ["", format::JOURNAL, format::CONTENTS, format::PROGRAMS, &program] {
        let dir = example();
        let (path, moved) = (file(&dir, name).components().collect::<PathBuf>(), dir.path().join("moved"));
        fs::rename(&path, &moved).unwrap();
        symlink(&moved, &path).unwrap();
        assert!(error(dir.path()).contains("link"), "{name}");
        fs::remove_file(&path).unwrap();
        rustix::fs::mkfifoat(rustix::fs::CWD, &path, 0o600.into()).unwrap();
        assert!(error(dir.path()).contains("copy the"), "{name}");
    }
}

#[test]
fn equal_chunks_are_stored_once_unless_they_were_taken_back() {
    let dir = TempDir::new().unwrap();
    let mut writer = Writer::create(dir.path().into()).unwrap();
    let (mut bytes, file) = (vec![0; 5 * CHUNK_BYTES + 1], fs::File::open(dir.path().join(format::CONTENTS)).unwrap());
    let (zeros, size) = (store(&mut writer, &bytes), writer.contents.size());
    assert!(size < CHUNK_BYTES as u64 + 100 && store(&mut writer, &bytes) == zeros);
    bytes[CHUNK_BYTES] = 1;
    store(&mut writer, &bytes);
    writer.contents.cut_to(size).unwrap();
    let changed = store(&mut writer, &bytes);
    assert!(contents::read(&file, changed).unwrap() == bytes);
    assert!(contents::read(&file, zeros).unwrap().iter().all(|&byte| byte == 0));
}

#[test]
fn ocloc_gets_the_most_exact_name_of_a_device() {
    assert_eq!(device(Some(0x56a0), Some(0x030d_c008)).for_ocloc().unwrap(), "12.55.8");
    assert_eq!(device(Some(0xbd5), Some(0x000c_0701)).for_ocloc().unwrap(), "0x0bd5");
    assert_eq!(device(Some(0), None).for_ocloc(), None);
}
