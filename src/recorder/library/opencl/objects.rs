//! Hooks that keep track of buffers, images, samplers and SVM.

use super::super::foreign::{Word, call};
use super::super::memory::Kind;
use super::super::process::process;
use super::api::{Entry, Hooks, NULL, below, entry, hook, info_number};
use super::objects;

const FINE_GRAIN: u64 = 1 << 10;
const CONTEXT_REFERENCES: u32 = 0x1080;
const SAMPLER_REFERENCES: u32 = 0x1150;

macro_rules! creates {
    ($entry:ident, $note:ident, $($name:ident)*) => {
        entry!($entry, |pass $(, $name: Word)*| -> Word { $note(pass()) })
    };
}

pub fn hooks() -> Hooks {
    vec![
        creates!(CreateBuffer, note_memory, a b c d e),
        creates!(CreateBufferWithProperties, note_memory, a b c d e f),
        creates!(CreateSubBuffer, note_memory, a b c d e),
        creates!(CreateImage, note_memory, a b c d e f),
        creates!(CreateImageWithProperties, note_memory, a b c d e f g),
        creates!(CreateImage2D, note_memory, a b c d e f g h),
        creates!(CreateImage3D, note_memory, a b c d e f g h i j),
        creates!(CreatePipe, note_memory, a b c d e f),
        creates!(CreateFromGlBuffer, note_memory, a b c d),
        creates!(CreateFromGlTexture, note_memory, a b c d e f),
        creates!(CreateSampler, note_sampler, a b c d e),
        creates!(CreateSamplerWithProperties, note_sampler, a b c),
        entry!(ReleaseSampler, |pass, sampler: Word| -> i32 {
            if info_number(Entry::GetSamplerInfo, sampler, SAMPLER_REFERENCES) == Some(1) {
                objects().samplers.remove(&sampler);
            }
            pass()
        }),
        entry!(ReleaseContext, |pass, context: Word| -> i32 {
            if info_number(Entry::GetContextInfo, context, CONTEXT_REFERENCES) == Some(1) {
                process().allocations.remove_context(context);
            }
            pass()
        }),
        entry!(SvmAlloc, |pass, context: Word, flags: u64, size: usize, alignment: u32| -> Word {
            let (address, kind) = (pass(), if flags & FINE_GRAIN == 0 { Kind::CoarseSvm } else { Kind::FineSvm });
            process().allocations.add(address, size, kind, context, NULL);
            address
        }),
        entry!(SvmFree, |pass, context: Word, address: Word| -> () {
            process().allocations.remove(address);
            pass();
        }),
    ]
}

pub fn note_memory(memory: Word) -> Word {
    extern "C" fn forget(memory: Word, _: Word) {
        objects().memories.remove(&memory);
    }
    // SAFETY: the driver has just made it, and the callback has the specified signature.
    if memory != NULL && unsafe { below!(SetMemObjectDestructorCallback(memory, forget as *const (), NULL)) } == 0 {
        objects().memories.insert(memory);
    }
    memory
}

fn note_sampler(sampler: Word) -> Word {
    objects().samplers.extend(Some(sampler).filter(|&sampler| sampler != NULL));
    sampler
}
