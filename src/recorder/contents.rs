//! The file of memory contents, in which equal chunks are stored once.
//!
//! A chunk is the first eight bytes of its SHA-256 and then its bytes. A blob that fits in one is that chunk. A larger
//! one is the blob of its chunks' places.

use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;

use anyhow::{Context, Result, ensure};
use rustc_hash::FxHashMap;
use sha2::{Digest as _, Sha256};

use super::format::Blob;
use crate::launch::Digest;

pub const CHUNK_BYTES: usize = 1 << 16;
const CHECK_BYTES: usize = 8;
const PLACE_BYTES: usize = size_of::<u64>();

pub struct Contents {
    file: File,
    size: u64,
    places: FxHashMap<Digest, u64>,
}

/// A blob that is being stored.
#[derive(Default)]
pub struct Unfinished {
    places: Vec<u64>,
    size: u64,
}

impl Contents {
    pub fn new(file: File) -> Self {
        Self { file, size: 0, places: FxHashMap::default() }
    }

    pub fn size(&self) -> u64 {
        self.size
    }

    /// Every piece but the last is a whole number of chunks.
    pub fn extend(&mut self, blob: &mut Unfinished, piece: &[u8]) -> io::Result<()> {
        for chunk in piece.chunks(CHUNK_BYTES) {
            let digest: Digest = Sha256::digest(chunk).into();
            if !self.places.contains_key(&digest) {
                self.file.write_all_at(&[&digest[..CHECK_BYTES], chunk].concat(), self.size)?;
                self.places.insert(digest, self.size);
                self.size += (CHECK_BYTES + chunk.len()) as u64;
            }
            blob.places.push(self.places[&digest]);
        }
        blob.size += piece.len() as u64;
        Ok(())
    }

    pub fn finish(&mut self, Unfinished { places, size }: Unfinished) -> io::Result<Blob> {
        if places.len() <= 1 {
            return Ok(Blob { at: places.first().copied().unwrap_or(0), size });
        }
        let mut table = Unfinished::default();
        self.extend(&mut table, &places.iter().flat_map(|place| place.to_le_bytes()).collect::<Vec<_>>())?;
        Ok(Blob { at: self.finish(table)?.at, size })
    }

    /// Takes back all that was stored since the file had this size.
    pub fn cut_to(&mut self, size: u64) -> io::Result<()> {
        if std::mem::replace(&mut self.size, size) > size {
            self.places.retain(|_, place| *place < size);
        }
        self.file.set_len(size)
    }
}

/// The caller limits the blob's size.
pub fn read(file: &File, Blob { at, size }: Blob) -> Result<Vec<u8>> {
    let mut bytes = vec![0; size as usize];
    let places = match bytes.len().div_ceil(CHUNK_BYTES) {
        0 | 1 => at.to_le_bytes().into(),
        chunks => read(file, Blob { at, size: (chunks * PLACE_BYTES) as u64 })?,
    };
    for (chunk, place) in bytes.chunks_mut(CHUNK_BYTES).zip(places.as_chunks::<PLACE_BYTES>().0) {
        let (place, mut check) = (u64::from_le_bytes(*place), [0; CHECK_BYTES]);
        file.read_exact_at(&mut check, place)
            .and_then(|()| file.read_exact_at(chunk, place + CHECK_BYTES as u64))
            .context("its memory is cut short")?;
        ensure!(Sha256::digest(&chunk).starts_with(&check), "its memory is not what was recorded");
    }
    Ok(bytes)
}
