"""Vectors of 16 floats for numba kernels.

numba's automatic vectoriser does not keep a block of sums in registers, which small matrix
products need. These functions state the vectors outright, and LLVM maps them to whatever the
processor has (AVX-512, AVX2, NEON). They work inside kernels only, take flat float32 arrays,
and check no bounds. Vectors support ``+``, ``-``, ``*`` and ``/``.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import config, types
from numba.core.cgutils import get_or_insert_function
from numba.core.codegen import get_host_cpu_features
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

LANES = 16
_FEATURES = config.CPU_FEATURES or get_host_cpu_features()  # type: ignore[attr-defined]
HAS_WIDE_REGISTERS = "+avx512f" in _FEATURES
Vector = Any  # for annotations: a vector exists only inside a kernel

_FLOATS = ir.VectorType(ir.FloatType(), LANES)
_INDICES = ir.VectorType(ir.IntType(32), LANES)


class _VectorType(types.Type):
    def __init__(self) -> None:
        super().__init__("float32x16")


class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, numba_type: Any) -> None:
        super().__init__(manager, numba_type, _FLOATS)  # type: ignore[no-untyped-call]


register_model(_VectorType)(_VectorModel)
_VECTOR = _VectorType()
_FLAT = types.Array(types.float32, 1, "C")


def _instruction(signature: Any) -> Callable[[Callable[..., Any]], Any]:
    """Make a kernel function of ``emit(builder, *values)``. An array arrives as its address."""

    def define(emit: Callable[..., Any]) -> Any:
        def generate(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
            values = [
                context.make_array(kind)(context, builder, value).data if kind == _FLAT else value
                for kind, value in zip(signature.args, arguments, strict=True)
            ]
            result = emit(builder, *values)
            return context.get_dummy_value() if result is None else result

        # numba counts the arguments of the typing function.
        typers = (
            lambda context, a: (signature, generate),
            lambda context, a, b: (signature, generate),
            lambda context, a, b, c: (signature, generate),
            lambda context, a, b, c, d: (signature, generate),
        )
        return intrinsic(typers[len(signature.args) - 1])

    return define


def _address(builder: Any, array: Any, index: Any) -> Any:
    return builder.bitcast(builder.gep(array, [index], inbounds=True), _FLOATS.as_pointer())


@_instruction(_VECTOR(_FLAT, types.intp))
def load(builder: Any, array: Any, index: Any) -> Any:
    """``load(array, index)``: the 16 values from `index` on."""
    return builder.load(_address(builder, array, index), align=4)


@_instruction(types.void(_FLAT, types.intp, _VECTOR))
def store(builder: Any, array: Any, index: Any, vector: Any) -> None:
    """``store(array, index, vector)``: write 16 values from `index` on."""
    builder.store(vector, _address(builder, array, index), align=4)


@_instruction(types.float32(_FLAT, types.intp))
def item(builder: Any, array: Any, index: Any) -> Any:
    """``item(array, index)``: one value, without the test for a negative index."""
    return builder.load(builder.gep(array, [index], inbounds=True))


@_instruction(types.void(_FLAT, types.intp, types.float32))
def put(builder: Any, array: Any, index: Any, value: Any) -> None:
    """``put(array, index, value)``: write one value, without the test for a negative index."""
    builder.store(value, builder.gep(array, [index], inbounds=True))


@_instruction(_VECTOR(types.float32))
def splat(builder: Any, value: Any) -> Any:
    """``splat(value)``: the value in every lane."""
    first = builder.insert_element(_FLOATS(None), value, ir.IntType(32)(0))
    return builder.shuffle_vector(first, first, _INDICES(None))


@_instruction(_VECTOR(_VECTOR, _VECTOR))
def minimum(builder: Any, a: Any, b: Any) -> Any:
    """``minimum(a, b)``, lane by lane."""
    return builder.select(builder.fcmp_ordered("<", a, b), a, b)


@_instruction(_VECTOR(_VECTOR, _VECTOR))
def maximum(builder: Any, a: Any, b: Any) -> Any:
    """``maximum(a, b)``, lane by lane."""
    return builder.select(builder.fcmp_ordered(">", a, b), a, b)


@_instruction(_VECTOR(_VECTOR, _VECTOR, _VECTOR, _VECTOR))
def if_less(builder: Any, a: Any, b: Any, then: Any, otherwise: Any) -> Any:
    """``if_less(a, b, then, otherwise)``: `then` in the lanes where a < b."""
    return builder.select(builder.fcmp_ordered("<", a, b), then, otherwise)


@_instruction(types.float32(_VECTOR))
def total(builder: Any, vector: Any) -> Any:
    """``total(vector)``: the sum of the lanes."""
    for half in (8, 4, 2, 1):
        swapped = _INDICES([lane ^ half for lane in range(LANES)])
        vector = builder.fadd(vector, builder.shuffle_vector(vector, vector, swapped))
    return builder.extract_element(vector, ir.IntType(32)(0))


@_instruction(types.int64(_VECTOR, _VECTOR))
def lanes_at_most(builder: Any, a: Any, b: Any) -> Any:
    """``lanes_at_most(a, b)``: an integer with a bit set for each lane where a <= b."""
    bits = builder.bitcast(builder.fcmp_ordered("<=", a, b), ir.IntType(LANES))
    return builder.zext(bits, ir.IntType(64))


@_instruction(types.int64(types.int64))
def count_bits(builder: Any, bits: Any) -> Any:
    """``count_bits(bits)``: how many bits are set."""
    return builder.ctpop(bits)


@_instruction(types.int64(types.int64))
def first_bit(builder: Any, bits: Any) -> Any:
    """``first_bit(bits)``: the place of the lowest bit that is set."""
    return builder.cttz(bits, ir.IntType(1)(0))


@_instruction(_VECTOR(_VECTOR))
def sqrt(builder: Any, vector: Any) -> Any:
    """``sqrt(vector)``, lane by lane."""
    kind = ir.FunctionType(_FLOATS, [_FLOATS])
    return builder.call(get_or_insert_function(builder.module, kind, "llvm.sqrt.v16f32"), [vector])


_PLACE = types.UniTuple(types.intp, 4)


@_instruction(types.void(_FLAT, _FLAT, _PLACE))
def transpose_block(builder: Any, source: Any, target: Any, place: Any) -> None:
    """``transpose_block(source, target, (start, pitch, target_start, target_pitch))``, 16 × 16."""

    def row(array: Any, field: int, n: int) -> Any:
        start, pitch = (builder.extract_value(place, field + k) for k in (0, 1))
        return _address(builder, array, builder.add(start, builder.mul(pitch, pitch.type(n))))

    rows = [builder.load(row(source, 0, n), align=4) for n in range(LANES)]
    zips = [
        _INDICES([first + lane // 2 + lane % 2 * LANES for lane in range(LANES)])
        for first in (0, LANES // 2)
    ]
    for _ in range(4):  # four perfect shuffles make a transpose
        pairs = zip(rows[: LANES // 2], rows[LANES // 2 :], strict=True)
        rows = [builder.shuffle_vector(a, b, order) for a, b in pairs for order in zips]
    for n, vector in enumerate(rows):
        builder.store(vector, row(target, 2, n), align=4)


def _define_operator(name: str, *symbols: Callable[..., Any]) -> None:
    def generate(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        return getattr(builder, name)(*arguments, flags=("contract",))

    for symbol in symbols:
        type_callable(symbol)(lambda context: lambda a, b: a if a == b == _VECTOR else None)
        lower_builtin(symbol, _VectorType, _VectorType)(generate)


_define_operator("fadd", operator.add, operator.iadd)
_define_operator("fsub", operator.sub, operator.isub)
_define_operator("fmul", operator.mul, operator.imul)
_define_operator("fdiv", operator.truediv)
