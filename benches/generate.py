"""Writes valid kernel modules of any size."""

import array
import random
import subprocess
from pathlib import Path

from support import MAGIC

MARKER = b"BUG!"
ARITHMETIC = (128, 130, 132, 197, 198, 199)
STEPS_PER_FUNCTION, CALLS_PER_FUNCTION = 100, 8
VOID, INT, POINTER, KERNEL_TYPE, HELPER_TYPE, MARKER_ID, KERNEL, FIRST_HELPER = range(1, 9)
BYTES_PER_FUNCTION = 4 * (13 + 5 + 5 * STEPS_PER_FUNCTION + 4 * (STEPS_PER_FUNCTION // 3))


def write_shape(path: Path, shape: str, steps: int, xors: int) -> None:
    """So many steps, of which `xors` are OpBitwiseXor: in one `block`, in as many `kernels`, or in a chain of `calls`."""
    marked, choose = {(2 * index + 1) * steps // (2 * xors) for index in range(xors)}, random.Random(1).randrange

    def step(at: int, first: str, second: str) -> str:
        return f"%v{at + 1} = Op{'BitwiseXor' if at in marked else 'IMul'} %int {first} {second};"

    def kernel(at: int, body: str, result: str) -> str:
        start = (
            f"%k{at} = OpFunction %void None %kernel; %out{at} = OpFunctionParameter %pointer; %start{at} = OpLabel;"
        )
        return f"{start} %in{at} = OpLoad %int %out{at}; {body} OpStore %out{at} {result}; OpReturn; OpFunctionEnd;"

    def helper(at: int) -> str:
        start = f"%f{at} = OpFunction %int None %helper; %x{at} = OpFunctionParameter %int; %body{at} = OpLabel;"
        rest = f"OpFunctionCall %int %f{at + 1}" if at + 1 < steps else "OpNot %int"
        return (
            f"{start} {step(at, f'%x{at}', f'%x{at}')} %r{at} = {rest} %v{at + 1}; OpReturnValue %r{at}; OpFunctionEnd;"
        )

    if shape == "block":
        chain = "".join(step(at, f"%v{at}", f"%v{choose(max(at - 15, 0), at + 1)}") for at in range(steps))
        code = kernel(0, f"%v0 = OpNot %int %in0; {chain}", f"%v{steps}")
    elif shape == "kernels":
        code = "".join(kernel(at, step(at, f"%in{at}", f"%in{at}"), f"%v{at + 1}") for at in range(steps))
    else:
        code = "".join(map(helper, reversed(range(steps)))) + kernel(0, "%r = OpFunctionCall %int %f0 %in0;", "%r")
    entries = "".join(f'OpEntryPoint Kernel %k{at} "k{at}";' for at in range(steps if shape == "kernels" else 1))
    text = f"""OpCapability Addresses; OpCapability Kernel; OpMemoryModel Physical64 OpenCL; {entries}
        %void = OpTypeVoid; %int = OpTypeInt 32 0; %pointer = OpTypePointer CrossWorkgroup %int
        %kernel = OpTypeFunction %void %pointer; %helper = OpTypeFunction %int %int; {code}"""
    subprocess.run(
        ["spirv-as", "--target-env", "spv1.2", "-", "-o", path], input=text.replace(";", "\n"), text=True, check=True
    )


def write_module(path: Path, size: int) -> None:
    """About `size` bytes of functions of integer arithmetic, one of which uses the marker."""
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
