"""Sixteen floats as one value in Numba, which LLVM maps to the registers of any processor.

Nothing here checks bounds. Arrays are flat, and an offset is where sixteen values start.
"""

import operator
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.registry import cpu_target
from numba.extending import intrinsic, models, overload, register_model

LANES = 16
# Of a product, held in registers at once: enough to keep two multipliers busy.
ROWS = 8 if "+avx512f" in cpu_target.target_context.codegen().magic_tuple()[2] else 4

_FLOATS, _BYTES = ir.VectorType(ir.FloatType(), LANES), ir.VectorType(ir.IntType(8), LANES)
_FUSED = ("contract",)


class _Vector(types.Type):
    pass


vector = _Vector("vector")
register_model(_Vector)(lambda manager, kind: models.PrimitiveModel(manager, kind, _FLOATS))


def _spread(builder: Any, value: Any) -> Any:
    first = builder.insert_element(_FLOATS(None), value, ir.IntType(32)(0))
    return builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), LANES)(None))


def _as_vectors(context: Any, builder: Any, signature: Any, values: Any) -> list[Any]:
    """A plain number stands for sixteen of itself."""
    return [
        value if kind == vector else _spread(builder, context.cast(builder, value, kind, types.f4))
        for kind, value in zip(signature.args, values, strict=True)
    ]


def _address(context: Any, builder: Any, kind: Any, array: Any, offset: Any) -> Any:
    return builder.gep(context.make_array(kind)(context, builder, array).data, [offset])


def _lanes_at(builder: Any, address: Any, lanes: Any = _FLOATS) -> Any:
    return builder.bitcast(address, lanes.as_pointer())


@intrinsic
def load(_: Any, array: Any, offset: Any) -> Any:
    """From floats or from bytes."""

    def write(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        address = _address(context, builder, array, *values)
        if array.dtype == types.f4:
            return builder.load(_lanes_at(builder, address), align=1)
        return builder.uitofp(builder.load(_lanes_at(builder, address, _BYTES), align=1), _FLOATS)

    return vector(array, types.intp), write


@intrinsic
def store(_: Any, array: Any, offset: Any, value: Any) -> Any:
    def write(context: Any, builder: Any, signature: Any, values: Any) -> None:
        lanes = values[2] if array.dtype == types.f4 else builder.fptoui(values[2], _BYTES)
        address = _address(context, builder, array, *values[:2])
        builder.store(lanes, _lanes_at(builder, address, lanes.type), align=1)

    return types.void(array, types.intp, vector), write


@intrinsic
def if_above(_: Any, a: Any, b: Any, then: Any, otherwise: Any) -> Any:
    """Lane by lane: `then if a > b else otherwise`."""

    def write(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        left, right, *choices = _as_vectors(context, builder, signature, values)
        return builder.select(builder.fcmp_ordered(">", left, right), *choices)

    return vector(a, b, then, otherwise), write


def _define(operation: Any, instruction: str) -> None:
    @intrinsic
    def lane_by_lane(_: Any, a: Any, b: Any) -> Any:
        def write(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            operands = _as_vectors(context, builder, signature, values)
            return getattr(builder, instruction)(*operands, flags=_FUSED)

        return vector(a, b), write

    @overload(operation, jit_options={"forceinline": True})
    def on_vectors(a: Any, b: Any) -> Any:
        def run(a: Any, b: Any) -> Any:
            return lane_by_lane(a, b)

        return run if vector in (a, b) else None


_define(operator.add, "fadd")
_define(operator.sub, "fsub")
_define(operator.mul, "fmul")


@intrinsic
def multiply_rows(_: Any, a: Any, b: Any, c: Any, places: Any, depth: Any, add: Any) -> Any:
    """`ROWS` rows and `LANES` columns of c = a @ b, or with `add` of c += a @ b.

    `places` are a's offset, row step and column step, then b's and c's offset and row step.
    """

    def write(context: Any, builder: Any, signature: Any, values: Any) -> None:
        a_at, a_down, a_across, b_at, b_down, c_at, c_down = cgutils.unpack_tuple(
            builder, values[3]
        )

        def address(which: int, start: Any, count: Any, step: Any) -> Any:
            offset = builder.add(start, builder.mul(count, step))
            return _address(context, builder, signature.args[which], values[which], offset)

        rows = [context.get_constant(types.intp, row) for row in range(ROWS)]
        results = [_lanes_at(builder, address(2, c_at, row, c_down)) for row in rows]
        sums = [cgutils.alloca_once_value(builder, _FLOATS(None)) for _ in rows]
        with builder.if_then(values[5]):
            for result, total in zip(results, sums, strict=True):
                builder.store(builder.load(result, align=1), total)
        with cgutils.for_range(builder, values[4]) as loop:
            right = builder.load(_lanes_at(builder, address(1, b_at, loop.index, b_down)), align=1)
            column = builder.add(a_at, builder.mul(loop.index, a_across))
            for row, total in zip(rows, sums, strict=True):
                left = _spread(builder, builder.load(address(0, column, row, a_down)))
                product = builder.fmul(left, right, flags=_FUSED)
                builder.store(builder.fadd(builder.load(total), product, flags=_FUSED), total)
        for result, total in zip(results, sums, strict=True):
            builder.store(builder.load(total), result, align=1)

    return types.void(a, b, c, types.UniTuple(types.intp, 7), types.intp, types.boolean), write
