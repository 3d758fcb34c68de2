//! One output stream of a child, of which only the head and the tail are kept when it floods.

use std::collections::VecDeque;
use std::io::{PipeReader, Read};
use std::os::fd::{AsFd, BorrowedFd};

/// The most that is kept of each end.
pub const KEPT_BYTES: usize = 2 << 20;
pub const CHUNK_BYTES: usize = 1 << 16;

pub struct Capture {
    pipe: Option<PipeReader>,
    head_limit: usize,
    head: Vec<u8>,
    tail: VecDeque<u8>,
    dropped: u64,
}

impl Capture {
    pub fn new(pipe: PipeReader, head_limit: usize) -> Self {
        Self { pipe: Some(pipe), head_limit, head: Vec::new(), tail: VecDeque::new(), dropped: 0 }
    }

    /// `None` once the stream has ended.
    pub fn descriptor(&self) -> Option<BorrowedFd<'_>> {
        self.pipe.as_ref().map(AsFd::as_fd)
    }

    /// Call it only when the pipe is ready, or it blocks.
    pub fn read_some(&mut self) {
        let mut chunk = [0; CHUNK_BYTES];
        match self.pipe.as_mut().map(|pipe| pipe.read(&mut chunk)) {
            Some(Ok(length @ 1..)) => self.keep(&chunk[..length]),
            _ => self.pipe = None,
        }
    }

    fn keep(&mut self, bytes: &[u8]) {
        let (head, tail) = bytes.split_at(bytes.len().min(self.head_limit - self.head.len()));
        self.head.extend_from_slice(head);
        self.tail.extend(tail);
        let excess = self.tail.len().saturating_sub(KEPT_BYTES);
        self.tail.drain(..excess);
        self.dropped += excess as u64;
    }

    pub fn into_bytes(mut self) -> Vec<u8> {
        if self.dropped > 0 {
            self.head.extend(format!("\n[{} bytes of output left out]\n", self.dropped).bytes());
        }
        self.head.extend_from_slice(self.tail.make_contiguous());
        self.head
    }
}
