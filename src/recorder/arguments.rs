//! From the arguments that an application set to those of a launch, and the memory that they reach.

use anyhow::{Context, Result, bail, ensure};
use rustc_hash::FxHashMap;

use super::addresses::Addresses;
use super::format::{MOST_LAUNCH_BYTES, MOST_POINTERS, StoredArg};
use super::wire::{Argument, Object, Region};
use crate::launch::{Addressing, Channel, Filter, Image, Kind, Order, POINTER_BYTES, Pointer, Sampler, Signature};

/// The allocations that a launch has been found to reach, nearest first.
pub struct Reach<'a> {
    live: &'a [Region],
    addresses: Addresses,
    pub found: Vec<(Region, Option<Image>)>,
    /// Their places in `found`, by handle and address.
    places: FxHashMap<(u64, u64), usize>,
    /// The handles of the buffers and images whose memory an image uses, and that image's.
    parents: Vec<(u64, u64)>,
    bytes: u64,
    pointers: usize,
    pub doubt: Option<String>,
}

impl<'a> Reach<'a> {
    pub fn new(live: &'a [Region]) -> Self {
        let addresses = Addresses::new(live.iter().map(|region| (Some(region.address), region.size)));
        let (found, places, parents) = Default::default();
        Self { live, addresses, found, places, parents, bytes: 0, pointers: 0, doubt: None }
    }

    fn add(&mut self, region: &Region, image: Option<Image>) -> Result<usize> {
        let place = *self.places.entry((region.handle, region.address)).or_insert(self.found.len());
        if place == self.found.len() {
            self.found.push((region.clone(), image));
            self.bytes += region.size;
            ensure!(self.bytes <= MOST_LAUNCH_BYTES, "it reaches more than the 1 GiB that a launch can hold");
        }
        Ok(place)
    }

    /// Adds what the pointers in these bytes lead to.
    pub fn follow(&mut self, bytes: &[u8]) -> Result<()> {
        for (_, pointer) in Vec::from_iter(self.addresses.pointers_in(bytes)) {
            self.add(&self.live[pointer.allocation], None)?;
            self.pointers += 1;
        }
        ensure!(self.pointers <= MOST_POINTERS, "its memory holds more than {MOST_POINTERS} pointers");
        Ok(())
    }

    pub fn includes(&self, address: u64) -> bool {
        self.addresses.find(address).is_some_and(|it| self.places.contains_key(&(0, self.live[it.allocation].address)))
    }

    pub fn arguments(&mut self, given: &[Argument], signature: Option<&Signature>) -> Result<Vec<StoredArg>> {
        let count = signature.map_or(given.len(), |signature| signature.parameters.len());
        let argument = |index| {
            let stored = self.argument(given.get(index).unwrap_or(&Argument::Unset), signature, index);
            stored.with_context(|| format!("argument {index}"))
        };
        let stored = (0..count).map(argument).collect::<Result<_>>()?;
        let is_aliased = |&(parent, image): &(u64, u64)| {
            self.places.contains_key(&(parent, 0)) || self.parents.iter().any(|it| it.0 == parent && it.1 != image)
        };
        ensure!(!self.parents.iter().any(is_aliased), "an image shares its memory with another argument");
        Ok(stored)
    }

    /// With no signature, what looks like a handle is one.
    fn argument(&mut self, given: &Argument, signature: Option<&Signature>, index: usize) -> Result<StoredArg> {
        let parameter = signature.map(|signature| &signature.parameters[index]);
        match (given, parameter.map(|parameter| &parameter.kind)) {
            (_, Some(Kind::Unsupported(what))) => bail!("a launch cannot hold {what}"),
            (Argument::Unset, _) => bail!("it was not seen being set"),
            (Argument::Local { .. }, Some(Kind::Buffer)) => Ok(StoredArg::Null),
            // DPC++ passes eight bytes of zeros like this, and Intel's driver takes them so.
            (&Argument::Local { size: 8 }, Some(Kind::Value)) => self.value(&[0; 8]),
            (&Argument::Local { size }, None | Some(Kind::Local)) => Ok(StoredArg::Local(size)),
            (&Argument::Address { address }, None | Some(Kind::Buffer)) => self.pointer(address),
            (Argument::Address { address }, Some(Kind::Value)) => self.value(&address.to_le_bytes()),
            (Argument::Value { bytes, .. }, Some(Kind::Value)) => {
                let fields = parameter.iter().flat_map(|it| &it.shape.fields).filter(|field| field.is_pointer);
                let is_lost = |at: usize| {
                    let address = bytes.get(at..).and_then(<[u8]>::first_chunk).map_or(0, |it| u64::from_le_bytes(*it));
                    address != 0 && (!at.is_multiple_of(POINTER_BYTES) || self.addresses.find(address).is_none())
                };
                if fields.map(|field| field.offset).any(is_lost) {
                    self.doubt = Some(format!("argument {index} holds a pointer that could not be followed"));
                }
                self.value(bytes)
            }
            (Argument::Value { object: Some(object), .. }, _) => self.object(object),
            (Argument::Value { bytes, .. }, None) => self.value(bytes),
            (Argument::Value { bytes, .. }, Some(Kind::Buffer)) => {
                self.pointer(u64::from_le_bytes(bytes[..].try_into().ok().context("it is not as long as a pointer")?))
            }
            _ => bail!("it is not of the kind that the kernel takes, or of one that a launch can hold"),
        }
    }

    fn value(&mut self, bytes: &[u8]) -> Result<StoredArg> {
        self.follow(bytes)?;
        Ok(StoredArg::Value(hex::encode(bytes)))
    }

    pub fn pointer(&mut self, address: u64) -> Result<StoredArg> {
        if address == 0 {
            return Ok(StoredArg::Null);
        }
        let found = self.addresses.find(address);
        let Pointer { allocation, offset } = found.context("it points to memory that the driver did not allocate")?;
        Ok(StoredArg::Pointer { allocation: self.add(&self.live[allocation], None)?, offset })
    }

    fn object(&mut self, object: &Object) -> Result<StoredArg> {
        match *object {
            Object::Buffer { ref region, offset } => {
                Ok(StoredArg::Pointer { allocation: self.add(region, None)?, offset })
            }
            Object::View { address } => self.pointer(address),
            Object::Image { ref region, width, height, order, channel, parent } => {
                let format = Order::from_opencl(order as u32).zip(Channel::from_opencl(channel as u32));
                let (order, channel) = format.context("a launch cannot hold an image of this format")?;
                let image = Image { width: width as u32, height: height as u32, order, channel };
                self.parents.extend((parent != 0).then_some((parent, region.handle)));
                Ok(StoredArg::Image { allocation: self.add(region, Some(image))? })
            }
            Object::Sampler { is_normalized, addressing, filter } => {
                let modes = Addressing::from_opencl(addressing as u32).zip(Filter::from_opencl(filter as u32));
                let (addressing, filter) = modes.context("a launch cannot hold a sampler of this kind")?;
                Ok(StoredArg::Sampler(Sampler { normalized: is_normalized, addressing, filter }))
            }
            Object::Other { ref what } => bail!("a launch cannot hold {what}"),
        }
    }
}
