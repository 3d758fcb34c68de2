//! Runs a launch once: one work-group after another, whose threads take turns.

use std::time::Instant;

use super::execute::{Barrier, Machine, State, Thread};
use super::memory::{Memory, Surface};
use super::messages::{PAYLOAD_OFFSET, SCRATCH_OFFSET};
use super::payload::Payload;
use super::platform::Generation;
use super::program::Program;
use super::registers::{self, Registers};
use super::slice::Log;
use super::unsettled::{Noise, Point, Readings};
use super::{Ran, Request, Stop, unknown};
use crate::launch::Allocation;

/// The instructions that a thread runs before the next has its turn.
const TURN: u64 = 2000;
/// How many hardware threads a launch is spread over.
const SLOTS: usize = 256;

/// The launch's allocations afterwards, and where they lay.
pub fn run(
    program: &Program,
    request: &Request,
    readings: &mut Readings,
    log: Option<&mut Log>,
) -> Ran<Vec<(Surface, Vec<u8>)>> {
    let mut memory = Memory::new(readings.noise);
    let filler = readings.choose(Point::Header, 0, 0xff);
    let payload = Payload::place(&program.linked, request.launch, &mut memory, filler)?;
    if !(32..=registers::MOST_GENERAL).contains(&program.linked.kernel.registers) {
        return unknown("a kernel with this number of registers");
    }
    let mut scratch_of_a_thread = || program.linked.kernel.scratch.map(|size| memory.add_unwritten(size as u64));
    let scratch: Vec<_> = (0..payload.threads).map(|_| scratch_of_a_thread()).collect();
    let mut machine = Machine { program, payload: &payload, memory, readings, log, barrier: Barrier::default() };
    machine.log.iter_mut().for_each(|log| log.begin(&payload));

    let [columns, rows, layers] = payload.group_count;
    let groups = (0..layers).flat_map(|z| (0..rows).flat_map(move |y| (0..columns).map(move |x| [x, y, z])));
    for (number, group) in groups.enumerate() {
        scratch.iter().flatten().chain([&payload.local_memory]).for_each(|surface| machine.memory.forget(*surface));
        machine.barrier = Barrier::default();
        let start =
            |index| start_thread(&machine, group, index, number * payload.threads + index, scratch[index], filler);
        let mut threads = (0..payload.threads).map(start).collect::<Ran<Vec<_>>>()?;
        run_group(&mut machine, &mut threads, request)?;
    }
    let bases = payload.bases();
    let contents = |(buffer, allocation): (&Surface, &Allocation)| {
        let mut bytes = machine.memory.take(*buffer);
        allocation.data.unplace(&mut bytes, &bases);
        (*buffer, bytes)
    };
    Ok(payload.buffers.iter().zip(&request.launch.allocations).map(contents).collect())
}

fn run_group(machine: &mut Machine, threads: &mut [Thread], request: &Request) -> Ran {
    while threads.iter().any(|thread| thread.state != State::Ended) {
        if request.cancel.is_cancelled() || request.deadline.is_some_and(|deadline| Instant::now() > deadline) {
            return Err(Stop::Interrupted);
        }
        let mut has_run = false;
        for thread in threads.iter_mut() {
            has_run |= machine.run(thread, TURN, request.budget)?;
        }
        if !has_run {
            return unknown("a barrier that some threads of the group never reach");
        }
    }
    Ok(())
}

/// Thread `index` of the group, which is thread `serial` of the launch.
fn start_thread(
    machine: &Machine,
    [x, y, z]: [u32; 3],
    index: usize,
    serial: usize,
    scratch: [Surface; 2],
    filler: u8,
) -> Ran<Thread> {
    let (payload, noise) = (machine.payload, machine.readings.noise);
    let (kernel, platform) = (&machine.program.linked.kernel, machine.program.linked.platform);
    let (mut registers, width) = (Registers::new(noise, serial as u64), platform.register_bytes);
    // Some bugs hide on hardware thread 0, so one of the two runs starts elsewhere.
    let slot = if noise == Noise::Plain { serial % SLOTS } else { SLOTS - 1 - serial % SLOTS } as u32;

    registers.fill(0, &vec![filler; width]);
    let undefined = u32::from_le_bytes([filler; 4]);
    let (thread_count, scratch_pointer) = match platform.generation {
        Generation::XeLp => (0, SCRATCH_OFFSET | slot),
        _ => (payload.threads as u32, SCRATCH_OFFSET | undefined & 0x3ff),
    };
    let ids = thread_count << 24 | undefined & 0xff_ff00 | index as u32;
    for (dword, value) in
        [(0, PAYLOAD_OFFSET | undefined & 0x3f), (1, x), (2, ids), (5, scratch_pointer), (6, y), (7, z)]
    {
        registers.set(4 * dword, 4, value.into());
    }
    // Later generations load all but the inline arguments themselves.
    let pushed = match platform.generation {
        Generation::XeLp => [&payload.local_ids[index][..], &payload.arguments].concat(),
        _ => payload.arguments.iter().copied().take(kernel.inline_bytes).collect(),
    };
    if width + pushed.len() > kernel.registers * width {
        return unknown("more arguments than the registers hold");
    }
    registers.fill(width, &pushed);

    let lanes = (payload.group_size.iter().product::<usize>() - index * kernel.simd).min(kernel.simd);
    let mask = u32::MAX >> (32 - lanes);
    let id: u32 = platform.thread_id_bits.iter().zip(0..).map(|(bit, from)| (slot >> from & 1) << bit).sum();
    let sub_slice = slot >> platform.thread_id_bits.len();
    for (at, value) in [(0, id), (4, undefined), (8, mask)] {
        registers.set(registers::STATE + at, 4, value.into());
    }
    registers.set(registers::MESSAGE, 4, (sub_slice | undefined & !0xff).into());
    Ok(Thread::new(serial, registers, mask, scratch))
}
