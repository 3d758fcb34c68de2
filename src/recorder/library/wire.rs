//! What the library and `capture` say to each other. Both ends come from one build, so it has no version.
//!
//! A launch goes: `Offer`, `Record`, `Ready`, reads, `Go`, `Ended`, reads, `Done`. In place of any order, `Done` ends
//! it early.

use std::io::{self, Read, Write};
use std::os::fd::AsRawFd;
use std::path::PathBuf;
use std::sync::Arc;

/// The variable that names the folder of the socket.
pub const FOLDER: &str = "SPIRV_SHRINK_RECORDER";
/// The variable that says how many seconds the application may be held up at a time.
pub const WAIT: &str = "SPIRV_SHRINK_RECORDER_WAIT";
pub const SOCKET: &str = "socket";

/// Through the open folder, since a socket's path may have only about a hundred bytes.
pub fn socket_in(folder: &std::fs::File) -> PathBuf {
    format!("/proc/self/fd/{}/{SOCKET}", folder.as_raw_fd()).into()
}

pub trait Wire: Sized {
    fn put(&self, out: &mut Vec<u8>);
    fn take(input: &mut &[u8]) -> Option<Self>;
}

pub fn send(mut stream: impl Write, message: &impl Wire) -> io::Result<()> {
    let mut frame = vec![0; 8];
    message.put(&mut frame);
    let length = frame.len() as u64 - 8;
    frame[..8].copy_from_slice(&length.to_le_bytes());
    stream.write_all(&frame)
}

pub fn receive<T: Wire>(mut stream: impl Read) -> io::Result<T> {
    let mut length = [0; 8];
    stream.read_exact(&mut length)?;
    let (length, mut frame) = (u64::from_le_bytes(length), Vec::new());
    frame.try_reserve_exact(length as usize)?;
    stream.take(length).read_to_end(&mut frame)?;
    T::take(&mut &frame[..]).ok_or(io::ErrorKind::InvalidData.into())
}

pub type Bytes = Arc<Vec<u8>>;

impl Wire for u64 {
    fn put(&self, out: &mut Vec<u8>) {
        out.extend_from_slice(&self.to_le_bytes());
    }

    fn take(input: &mut &[u8]) -> Option<Self> {
        Some(Self::from_le_bytes(input.split_off(..8)?.try_into().ok()?))
    }
}

impl Wire for bool {
    fn put(&self, out: &mut Vec<u8>) {
        out.push((*self).into());
    }

    fn take(input: &mut &[u8]) -> Option<Self> {
        Some(*input.split_off_first()? != 0)
    }
}

impl Wire for Bytes {
    fn put(&self, out: &mut Vec<u8>) {
        (self.len() as u64).put(out);
        out.extend_from_slice(self);
    }

    fn take(input: &mut &[u8]) -> Option<Self> {
        let length = u64::take(input)? as usize;
        Some(Arc::new(input.split_off(..length)?.to_vec()))
    }
}

impl Wire for String {
    fn put(&self, out: &mut Vec<u8>) {
        Bytes::new(self.clone().into()).put(out);
    }

    fn take(input: &mut &[u8]) -> Option<Self> {
        Self::from_utf8(Arc::unwrap_or_clone(Bytes::take(input)?)).ok()
    }
}

impl<T: Wire> Wire for Vec<T> {
    fn put(&self, out: &mut Vec<u8>) {
        (self.len() as u64).put(out);
        self.iter().for_each(|item| item.put(out));
    }

    fn take(input: &mut &[u8]) -> Option<Self> {
        (0..u64::take(input)?).map(|_| T::take(input)).collect()
    }
}

impl<T: Wire> Wire for Option<T> {
    fn put(&self, out: &mut Vec<u8>) {
        self.is_some().put(out);
        self.iter().for_each(|item| item.put(out));
    }

    fn take(input: &mut &[u8]) -> Option<Self> {
        if bool::take(input)? { T::take(input).map(Some) } else { Some(None) }
    }
}

impl<T: Wire> Wire for Box<T> {
    fn put(&self, out: &mut Vec<u8>) {
        T::put(self, out);
    }

    fn take(input: &mut &[u8]) -> Option<Self> {
        T::take(input).map(Self::new)
    }
}

macro_rules! structures {
    ($($(#[$note:meta])* $name:ident { $($(#[$own:meta])* $field:ident: $type:ty),* $(,)? })*) => {$(
        $(#[$note])*
        #[derive(Clone, Default)]
        pub struct $name { $($(#[$own])* pub $field: $type),* }

        impl Wire for $name {
            fn put(&self, out: &mut Vec<u8>) {
                $(self.$field.put(out);)*
            }

            fn take(input: &mut &[u8]) -> Option<Self> {
                Some(Self { $($field: Wire::take(input)?),* })
            }
        }
    )*};
}

macro_rules! choices {
    ($($(#[$note:meta])* $name:ident {
        $($(#[$own:meta])* $choice:ident $({ $($field:ident: $type:ty),* })?),* $(,)?
    })*) => {$(
        $(#[$note])*
        #[derive(Clone)]
        pub enum $name { $($(#[$own])* $choice $({ $($field: $type),* })?),* }

        const _: () = {
            enum Tag { $($choice),* }

            impl Wire for $name {
                fn put(&self, out: &mut Vec<u8>) {
                    match self {
                        $(Self::$choice $({ $($field),* })? => {
                            out.push(Tag::$choice as u8);
                            $($($field.put(out);)*)?
                        })*
                    }
                }

                fn take(input: &mut &[u8]) -> Option<Self> {
                    let tag = *input.split_off_first()?;
                    $(if tag == Tag::$choice as u8 {
                        return Some(Self::$choice $({ $($field: Wire::take(input)?),* })?);
                    })*
                    None
                }
            }
        };
    )*};
}

structures! {
    /// A launch that is about to run.
    Offer {
        /// Its [`Program::id`], if the library saw it being made.
        program: Option<u64>,
        kernel: String,
        /// Why it cannot be recorded.
        obstacle: Option<String>,
        device: Device,
        global: Vec<u64>,
        /// Empty if the driver chooses and does not tell.
        local: Vec<u64>,
        is_local_given: bool,
        offset: Vec<u64>,
        sub_group_size: Option<u64>,
        arguments: Vec<Argument>,
        /// The addresses that the application says the kernel reaches through pointers in memory.
        indirect: Vec<u64>,
    }

    Device { is_level_zero: bool, name: String, pci_id: Option<u64>, ip_version: Option<u64> }

    Program {
        /// No other program or unit in any process has it.
        id: u64,
        /// Several if they were linked.
        units: Vec<Unit>,
        link_options: String,
        /// What the driver made of the units, if that may hold SPIR-V which they lack.
        binary: Bytes,
        /// Whether the driver says that it has program-scope variables.
        has_variables: bool,
    }

    Unit {
        /// Programs that share it share its variables.
        id: u64,
        form: Form,
        code: Bytes,
        options: String,
        constants: Vec<Constant>,
    }

    Constant { id: u64, bits: u64 }

    /// A whole allocation, buffer or image.
    Region {
        /// Of a buffer or an image. Otherwise 0.
        handle: u64,
        /// 0 if it has a handle.
        address: u64,
        size: u64,
        is_image: bool,
        is_variable: bool,
        /// Whether the host may touch it with no call of the API.
        is_on_host: bool,
        /// Whether another thread than the launch's allocated it.
        is_from_other_thread: bool,
    }

    /// The state of a process whose earlier commands have all finished.
    Scene {
        process: u64,
        /// The allocations of the launch's context that have addresses, and the kernel's variables.
        regions: Vec<Region>,
        /// The address of each variable of [`Order::Record`], if the driver tells it.
        variables: Vec<Option<u64>>,
        executes: bool,
        /// The program-scope variables that the host has asked for.
        exposed: Vec<String>,
    }

    Plan {
        /// How many of the kernel's next launches may yet be wanted.
        room: u64,
        /// The bytes that each parameter takes, or none for local memory. Empty if they are not known.
        sizes: Vec<Option<u64>>,
    }
}

choices! {
    #[derive(Copy, Default, PartialEq)]
    Form { #[default] Spirv, Source, Binary }

    Argument {
        Unset,
        /// A size with no value.
        Local { size: u64 },
        /// Known to be a pointer.
        Address { address: u64 },
        /// `object` is what the bytes are the handle of, which may be chance.
        Value { bytes: Bytes, object: Option<Object> },
    }

    /// With OpenCL's numbers for formats and modes.
    Object {
        Buffer { region: Region, offset: u64 },
        /// A buffer that lies in an allocation.
        View { address: u64 },
        /// `parent` is the handle of the buffer or image whose memory it uses, or 0.
        Image { region: Region, width: u64, height: u64, order: u64, channel: u64, parent: u64 },
        Sampler { is_normalized: bool, addressing: u64, filter: u64 },
        Other { what: String },
    }

    Outcome { Finished, Refused { error: String }, Failed { error: String } }

    /// From the library.
    Report {
        Ask { program: u64, kernel: String },
        Offer { offer: Box<Offer> },
        Program { program: Program },
        Ready { scene: Scene },
        Contents { bytes: Bytes },
        /// In place of `Ready` or `Contents`.
        Trouble { reason: String },
        /// `is_late` if the application had to be let go on, so that nothing more can be read.
        Ended { outcome: Outcome, is_late: bool },
    }

    /// From `capture`.
    Order {
        /// In place of the first answer, if the program is new.
        SendProgram,
        Plan { plan: Plan },
        /// With the names of each program-scope variable that the kernel uses.
        Record { variables: Vec<Vec<String>> },
        /// An image is read whole.
        Read { region: Region, offset: u64, size: u64 },
        Go,
        Done,
    }
}
