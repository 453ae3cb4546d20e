"""Small matrix products and transposes that stay in registers, written out as LLVM."""

from collections.abc import Callable
from typing import Any, NamedTuple

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from csens._runtime.vectors import (
    FLOATS,
    FUSE,
    LANES,
    addresses,
    read,
    shuffle,
    spread,
    write,
)

_index = cgutils.intp_t

# A tile's height by its width in vectors: enough sums to hide the latency of multiply-add, and
# few enough to fit the 16 registers of AVX2 or the 32 of the others.
_TILE_ROWS = {3: 4, 2: 6, 1: 8} if LANES == 8 else {3: 8, 2: 8, 1: 8}


class Panels(NamedTuple):
    """A matrix kept as columns one vector wide, so that its strides do not depend on its width."""

    array: Any  # [vectors in a row, rows × LANES]


def _interleaving(unit: int, span: int) -> list[list[int]]:
    """Two shuffles that take `unit` lanes from two vectors in turn, a half of each span each."""
    return [
        [
            i // span * span
            + half
            + i % span // (2 * unit) * unit
            + i % unit
            + i // unit % 2 * LANES
            for i in range(LANES)
        ]
        for half in (0, span // 2)
    ]


# The distance between two rows, and how to shuffle them. Shuffles within four lanes are the
# cheapest, so whole groups of four move first.
_TRANSPOSITION = [
    *((distance, _interleaving(4, LANES)) for distance in (8, 4) if distance < LANES),
    *((distance, _interleaving(1, 4)) for distance in (2, 1)),
]


def _keep_rolled(back_edge: Any) -> None:
    """Unrolled, a tile's loop runs out of registers and takes longer to compile."""
    module = back_edge.module
    hint = module.add_metadata(["llvm.loop.unroll.disable"])
    loop = ir.MDValue(module, [], str(len(module.metadata)))
    loop.operands = loop, hint  # LLVM knows a loop's options by this reference to itself.
    back_edge.set_metadata("llvm.loop", loop)


def _vectors_of(context: Any, builder: Any, kind: Any, array: Any) -> Callable[[Any, Any], Any]:
    """The address of a row's nth vector, in a matrix, in one row for all, or in `Panels`."""
    if isinstance(kind, types.BaseNamedTuple):
        in_panels = addresses(context, builder, kind[0], builder.extract_value(array, 0))
        return lambda row, n: in_panels(n, builder.mul(row, _index(LANES)))
    inside = addresses(context, builder, kind, array)
    return lambda row, n: inside(*[row, builder.mul(n, _index(LANES))][-kind.ndim :])


def _numbers_of(context: Any, builder: Any, kind: Any, array: Any) -> Callable[[Any, Any], Any]:
    """A matrix's number at a row and column. A triple (matrix, rows, columns) picks them."""
    if not isinstance(kind, types.BaseTuple):
        inside = addresses(context, builder, kind, array)
        return lambda row, column: builder.load(inside(row, column))
    matrix, *picks = cgutils.unpack_tuple(builder, array)
    number = _numbers_of(context, builder, kind[0], matrix)

    def picked(axis: int, index: Any) -> Any:
        if kind[1 + axis] == types.none:
            return index
        pointer = addresses(context, builder, kind[1 + axis], picks[axis])(index)
        return builder.zext(builder.load(pointer), _index)

    return lambda row, column: number(picked(0, row), picked(1, column))


@intrinsic
def multiply(typing: Any, C: Any, A: Any, B: Any, start: Any, sizes: Any) -> Any:
    """C = A @ B + start, where `sizes` are C's rows, the terms of a sum, and C's vectors in a row.

    A is read one number at a time, so it may be a transposed view, or picked from a table.
    `start` may be None. A sum must have at least one term.
    """

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        n_rows, n_terms, n_vectors = cgutils.unpack_tuple(builder, values[4])
        of_a = _numbers_of(context, builder, A, values[1])
        in_c, in_b, in_start = (
            kind != types.none and _vectors_of(context, builder, kind, values[i])
            for i, kind in ((0, C), (2, B), (3, start))
        )

        def tile(top: Any, height: int, left: Any, width: int) -> None:
            rows = [builder.add(top, _index(r)) for r in range(height)]
            columns = [builder.add(left, _index(v)) for v in range(width)]
            sums = {
                (row, column): cgutils.alloca_once(builder, FLOATS)
                for row in rows
                for column in columns
            }
            for cell, total in sums.items():
                builder.store(read(builder, in_start(*cell)) if in_start else FLOATS(None), total)
            builder.assume(builder.icmp_signed(">", n_terms, _index(0)))
            with cgutils.for_range(builder, n_terms) as term:
                right = [read(builder, in_b(term.index, column)) for column in columns]
                for row in rows:
                    factor = spread(builder, of_a(row, term.index))
                    for column, vector in zip(columns, right, strict=True):
                        product, total = builder.fmul(factor, vector, flags=FUSE), sums[row, column]
                        builder.store(builder.fadd(builder.load(total), product, flags=FUSE), total)
                body = builder.block
            _keep_rolled(body.terminator)
            for cell, total in sums.items():
                write(builder, in_c(*cell), builder.load(total))

        def strip(left: Any, width: int) -> None:
            tallest = _TILE_ROWS[width]
            top = cgutils.alloca_once_value(builder, _index(0))
            head, done = builder.append_basic_block(), builder.append_basic_block()
            builder.branch(head)
            builder.position_at_end(head)
            row = builder.load(top)
            blocks = [done, *(builder.append_basic_block() for _ in range(tallest))]
            switch = builder.switch(builder.sub(n_rows, row), blocks[tallest])
            # A low tile waits on its few sums, so the last two share their rows evenly.
            for remaining in range(2 * tallest):
                height = remaining if remaining <= tallest else -(-remaining // 2)
                switch.add_case(_index(remaining), blocks[height])
            for height in range(1, tallest + 1):
                builder.position_at_end(blocks[height])
                tile(row, height, left, width)
                builder.store(builder.add(row, _index(height)), top)
                builder.branch(head)
            builder.position_at_end(done)

        with builder.if_else(builder.icmp_signed("==", n_vectors, _index(1))) as (one, several):
            with one:
                strip(_index(0), 1)
            with several:
                odd = builder.and_(n_vectors, _index(1))
                paired = builder.sub(n_vectors, builder.mul(odd, _index(3)))
                with cgutils.for_range_slice(builder, _index(0), paired, _index(2)) as (left, _):
                    strip(left, 2)
                with builder.if_then(builder.trunc(odd, cgutils.bool_t)):
                    strip(paired, 3)

    return types.void(C, A, B, start, types.UniTuple(types.intp, 3)), generate


@intrinsic
def transpose_block(typing: Any, target: Any, source: Any, row: Any, vector: Any) -> Any:
    """Copy the nth vector of LANES rows of the source to its place in the transposed target."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        top, nth = values[2:]
        in_source = _vectors_of(context, builder, source, values[1])
        in_target = addresses(context, builder, target, values[0])
        block = [read(builder, in_source(builder.add(top, _index(i)), nth)) for i in range(LANES)]
        for distance, lanes in _TRANSPOSITION:
            for i in range(LANES):
                if not i & distance:
                    pair = block[i], block[i + distance]
                    block[i], block[i + distance] = (shuffle(builder, *pair, own) for own in lanes)
        left = builder.mul(nth, _index(LANES))
        for i, own in enumerate(block):
            write(builder, in_target(builder.add(left, _index(i)), top), own)

    return types.void(target, source, types.intp, types.intp), generate
