"""Writes a valid kernel module of any size: many functions of integer arithmetic, one of which uses a marker."""

import array
import random
from pathlib import Path

from support import MAGIC

MARKER = b"BUG!"
ARITHMETIC = (128, 130, 132, 197, 198, 199)
STEPS_PER_FUNCTION, CALLS_PER_FUNCTION = 100, 8
VOID, INT, POINTER, KERNEL_TYPE, HELPER_TYPE, MARKER_ID, KERNEL, FIRST_HELPER = range(1, 9)
BYTES_PER_FUNCTION = 4 * (13 + 5 + 5 * STEPS_PER_FUNCTION + 4 * (STEPS_PER_FUNCTION // 3))


def write_module(path: Path, size: int) -> None:
    words, choose = array.array("I", [MAGIC, 0x10000, 0, 0, 0]), random.Random(1).choice
    helpers = size // BYTES_PER_FUNCTION
    last_id = FIRST_HELPER + helpers

    def emit(opcode: int, *operands: int) -> None:
        words.extend([(len(operands) + 1) << 16 | opcode, *operands])

    def define(opcode: int, result_type: int | None, *operands: int) -> int:
        nonlocal last_id
        last_id += 1
        emit(opcode, *([result_type] if result_type else []), last_id, *operands)
        return last_id

    def open_function(result_type: int, name: int, signature: int) -> tuple[int, int]:
        emit(54, result_type, name, 0, signature)
        parameters = define(55, POINTER), define(55, INT)
        define(248, None)
        return parameters

    emit(17, 4)  # OpCapability Addresses
    emit(17, 6)  # OpCapability Kernel
    emit(14, 2, 2)  # OpMemoryModel Physical64 OpenCL
    emit(15, 6, KERNEL, ord("k"))  # OpEntryPoint
    emit(19, VOID)
    emit(21, INT, 32, 0)
    emit(32, POINTER, 5, INT)
    emit(33, KERNEL_TYPE, VOID, POINTER, INT)
    emit(33, HELPER_TYPE, INT, POINTER, INT)
    emit(43, INT, MARKER_ID, int.from_bytes(MARKER, "little"))
    for helper in range(helpers):
        out, value = open_function(INT, FIRST_HELPER + helper, HELPER_TYPE)
        values = [value]
        for callee in range(helper * CALLS_PER_FUNCTION + 1, min((helper + 1) * CALLS_PER_FUNCTION + 1, helpers)):
            values.append(define(57, INT, FIRST_HELPER + callee, out, values[-1]))  # OpFunctionCall
        for step in range(1, STEPS_PER_FUNCTION + 1):
            is_marked = (helper, step) == (helpers * 2 // 3, STEPS_PER_FUNCTION // 2)
            values.append(define(choose(ARITHMETIC), INT, values[-1], MARKER_ID if is_marked else choose(values)))
            if step % 3 == 0:
                emit(62, out, values[-1], 0)  # OpStore
        emit(254, values[-1])  # OpReturnValue
        emit(56)
    define(57, INT, FIRST_HELPER, *open_function(VOID, KERNEL, KERNEL_TYPE))
    emit(253)  # OpReturn
    emit(56)
    words[3] = last_id + 1
    path.write_bytes(words.tobytes())
