"""A SIMD vector of float32 for Numba, whose own vectoriser will not hold values in registers.

It is plain LLVM, with no processor-specific instruction. Inside kernels, vectors mix with
numbers under + - * / and compare with `<` and `==`.
"""

import math
import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.registry import cpu_target
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

from csens._runtime.compiling import inlined

_FEATURES = cpu_target.target_context.codegen().magic_tuple()[2]
LANES = 16 if "+avx512f" in _FEATURES else 8 if "+avx" in _FEATURES else 4

WIDE = 32
"""The lanes of a wide vector. It takes several registers, whose chains of arithmetic overlap."""

FLOATS = ir.VectorType(ir.FloatType(), LANES)
FUSE = ("contract",)  # Allows multiply-add and nothing else, so NaN still propagates.

_LOG2_E = math.log2(math.e)
# Far below float32's resolution, yet products of such values stay clear of slow denormals.
_LOWEST_EXPONENT = -40.0
# Adding this rounds to a whole number and leaves it, with float32's bias, in the lowest bits.
_ROUNDER = 1.5 * 2**23 + 127
_BITS_OF_ROOT_HALF = 0x3F3504F3


class _Lanes(types.Type):
    element: Any

    def __init__(self, lanes: int) -> None:
        super().__init__(f"{type(self).__name__}({lanes})")
        self.lanes = lanes


class _Vector(_Lanes):
    element = ir.FloatType()


class _Mask(_Lanes):
    element = ir.IntType(1)


@register_model(_Vector)
@register_model(_Mask)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: _Lanes) -> None:
        super().__init__(manager, kind, ir.VectorType(kind.element, kind.lanes))


def address(
    context: Any, builder: Any, kind: Any, array: Any, indices: list[Any], checked: bool = True
) -> Any:
    return addresses(context, builder, kind, array, checked)(*indices)


def addresses(
    context: Any, builder: Any, kind: Any, array: Any, checked: bool = True
) -> Callable[..., Any]:
    """NUMBA_BOUNDSCHECK=1 checks the indices, except for accesses that are safe anywhere."""
    view = context.make_array(kind)(context, builder, array)
    shape, strides = (cgutils.unpack_tuple(builder, own) for own in (view.shape, view.strides))
    parts, checks = (view.data, shape, strides, kind.layout), context.enable_boundscheck and checked
    return lambda *indices: cgutils.get_item_pointer2(
        context, builder, *parts, indices, boundscheck=bool(checks)
    )


def read(builder: Any, pointer: Any, kind: Any = FLOATS) -> Any:
    return builder.load(builder.bitcast(pointer, kind.as_pointer()), align=4)


def write(builder: Any, pointer: Any, vector: Any) -> None:
    builder.store(vector, builder.bitcast(pointer, vector.type.as_pointer()), align=4)


def _integers(values: list[int]) -> Any:
    return ir.VectorType(cgutils.int32_t, len(values))(values)


def shuffle(builder: Any, left: Any, right: Any, lanes: list[int]) -> Any:
    return builder.shuffle_vector(left, right, _integers(lanes))


def spread(builder: Any, scalar: Any, lanes: int = LANES) -> Any:
    blank = ir.VectorType(scalar.type, lanes)(None)
    first = builder.insert_element(blank, scalar, cgutils.int32_t(0))
    return shuffle(builder, first, blank, [0] * lanes)


def _lanewise(build: Callable[..., Any]) -> Callable[..., Any]:
    """Code generation for `build(builder, *vectors)`, with numbers spread over all lanes."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        vectors = [
            value
            if isinstance(kind, _Lanes)
            else spread(
                builder,
                context.cast(builder, value, kind, types.float32),
                signature.return_type.lanes,
            )
            for value, kind in zip(values, signature.args, strict=True)
        ]
        return build(builder, *vectors)

    return generate


def _overload(symbol: Any, result: type[_Lanes], build: Callable[..., Any]) -> None:
    @type_callable(symbol)
    def infer(context: Any) -> Any:
        def typer(left: Any, right: Any) -> Any:
            widths = {kind.lanes for kind in (left, right) if isinstance(kind, _Vector)}
            return result(*widths) if len(widths) == 1 else None

        return typer

    for operands in (_Vector, _Vector), (_Vector, types.Number), (types.Number, _Vector):
        lower_builtin(symbol, *operands)(_lanewise(build))


_overload(operator.add, _Vector, lambda builder, a, b: builder.fadd(a, b, flags=FUSE))
_overload(operator.sub, _Vector, lambda builder, a, b: builder.fsub(a, b, flags=FUSE))
_overload(operator.mul, _Vector, lambda builder, a, b: builder.fmul(a, b, flags=FUSE))
_overload(operator.truediv, _Vector, lambda builder, a, b: builder.fdiv(a, b))
_overload(operator.lt, _Mask, lambda builder, a, b: builder.fcmp_ordered("<", a, b))
_overload(operator.eq, _Mask, lambda builder, a, b: builder.fcmp_ordered("==", a, b))


def _filled_and_load(lanes: int) -> tuple[Any, Any]:
    floats = ir.VectorType(ir.FloatType(), lanes)

    @intrinsic
    def filled(typing: Any, number: Any) -> Any:
        return _Vector(lanes)(number), _lanewise(lambda builder, vector: vector)

    @intrinsic
    def load(typing: Any, matrix: Any, row: Any, column: Any) -> Any:
        """matrix[row, column : column + lanes], unchecked."""

        def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            return read(builder, address(context, builder, matrix, values[0], values[1:]), floats)

        return _Vector(lanes)(matrix, types.intp, types.intp), generate

    return filled, load


filled, load = _filled_and_load(LANES)
filled_wide, load_wide = _filled_and_load(WIDE)


@intrinsic
def wide_lane_numbers(typing: Any) -> Any:
    numbers = ir.VectorType(ir.FloatType(), WIDE)([float(i) for i in range(WIDE)])
    return _Vector(WIDE)(), _lanewise(lambda builder: numbers)


@intrinsic
def where(typing: Any, mask: Any, chosen: Any, other: Any) -> Any:
    return _Vector(mask.lanes)(mask, chosen, other), _lanewise(ir.IRBuilder.select)


def _call(builder: Any, name: str, result: Any, *arguments: Any) -> Any:
    signature = ir.FunctionType(result, [argument.type for argument in arguments])
    return builder.call(cgutils.get_or_insert_function(builder.module, signature, name), arguments)


@intrinsic
def sqrt(typing: Any, vector: Any) -> Any:
    name = f"llvm.sqrt.v{vector.lanes}f32"
    return vector(vector), _lanewise(lambda builder, v: _call(builder, name, v.type, v))


@intrinsic
def _low_bits_as_exponent(typing: Any, vector: Any) -> Any:
    def build(builder: Any, floats: Any) -> Any:
        shift = _integers([23] * vector.lanes)
        return builder.bitcast(builder.shl(builder.bitcast(floats, shift.type), shift), floats.type)

    return vector(vector), _lanewise(build)


@intrinsic
def sum_lanes(typing: Any, vector: Any) -> Any:
    def build(builder: Any, total: Any) -> Any:
        while half := total.type.count // 2:
            halves = (shuffle(builder, total, total, [*range(i, i + half)]) for i in (0, half))
            total = builder.fadd(*halves)
        return builder.extract_element(total, cgutils.int32_t(0))

    return types.float32(vector), _lanewise(build)


@intrinsic
def store(typing: Any, matrix: Any, row: Any, column: Any, vector: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        write(builder, address(context, builder, matrix, values[0], values[1:3]), values[3])

    return types.void(matrix, types.intp, types.intp, vector), generate


@intrinsic
def add_to_doubles(typing: Any, matrix: Any, row: Any, column: Any, vector: Any) -> Any:
    """matrix[row, column : column + lanes] += vector, for a float64 matrix."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        doubles = ir.VectorType(ir.DoubleType(), vector.lanes)
        pointer = address(context, builder, matrix, values[0], values[1:3])
        total = builder.fadd(read(builder, pointer, doubles), builder.fpext(values[3], doubles))
        write(builder, pointer, total)

    return types.void(matrix, types.intp, types.intp, vector), generate


@intrinsic
def assume(typing: Any, condition: Any) -> Any:
    """Let the compiler rely on a condition, such as the size of an array."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        builder.assume(values[0])

    return types.void(types.boolean), generate


@intrinsic
def prefetch(typing: Any, array: Any, index: Any) -> Any:
    """Start loading the cache line of array[index], for a tuple. Any address is safe."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        indices = cgutils.unpack_tuple(builder, values[1])
        pointer = address(context, builder, array, values[0], indices, checked=False)
        arguments = [builder.bitcast(pointer, cgutils.voidptr_t), *map(cgutils.int32_t, (0, 2, 1))]
        _call(builder, "llvm.prefetch.p0", ir.VoidType(), *arguments)

    return types.void(array, types.UniTuple(types.intp, len(index))), generate


@intrinsic
def _nearest_exponent(typing: Any, vector: Any) -> Any:
    """log2 of positive numbers, rounded to whole numbers."""

    def build(builder: Any, floats: Any) -> Any:
        root_half, shift = (_integers([own] * vector.lanes) for own in (_BITS_OF_ROOT_HALF, 23))
        bits = builder.sub(builder.bitcast(floats, shift.type), root_half)
        return builder.sitofp(builder.ashr(bits, shift), floats.type)

    return vector(vector), _lanewise(build)


@inlined
def exp(x: Any) -> Any:
    """For x up to 0: a power of two times a minimax polynomial, exact at 0, within 2e-7."""
    x = x * _LOG2_E
    x = where(x < _LOWEST_EXPONENT, _LOWEST_EXPONENT, x)
    rounded = x + _ROUNDER
    f = x - (rounded - _ROUNDER)
    series = ((0.0013264727 * f + 0.0096715131) * f + 0.0555073375) * f + 0.2402224208
    return ((series * f + 0.6931469776) * f + 1) * _low_bits_as_exponent(rounded)


@inlined
def log(x: Any) -> Any:
    """The natural logarithm of positive numbers, by the series of artanh, within 1e-7."""
    exponent = _nearest_exponent(x)
    mantissa = x * _low_bits_as_exponent(_ROUNDER - exponent)
    s = (mantissa - 1) / (mantissa + 1)
    square = s * s
    return s * (((2 / 7 * square + 2 / 5) * square + 2 / 3) * square + 2) + exponent * (1 / _LOG2_E)
