"""Short vectors of floats that stay in the processor's registers, which numba does not offer.

A vector is a local value of one kernel. LLVM splits it to fit the machine's registers.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core.cgutils import get_or_insert_function, int32_t
from numba.extending import models, register_model

from foretree.kernels.jit import operation

FLOAT = ir.FloatType()
BITS_PER_DOUBLING = 1 << 23
ONE_AS_BITS = 127 * BITS_PER_DOUBLING


class Vector(types.Type):
    def __init__(self, width: int) -> None:
        self.width = width
        super().__init__(f"Vector({width})")


@register_model(Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: Vector) -> None:
        super().__init__(manager, vector, ir.VectorType(FLOAT, vector.width))


@operation
def load(_: Any, array: Any, start: Any, width: Any) -> Any:
    """`array[start : start + width]`, with no bounds check. `width` is a constant."""
    vector = Vector(width.literal_value)

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.load(_address(context, builder, array, values, vector), align=4)

    return vector(array, types.int64, width), emit


@operation
def store(_: Any, array: Any, start: Any, vector: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        builder.store(values[2], _address(context, builder, array, values, vector), align=4)

    return types.void(array, types.int64, vector), emit


@operation
def repeated(_: Any, value: Any, width: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return _repeat(builder, values[0], width.literal_value)

    return Vector(width.literal_value)(types.float32, width), emit


@operation
def multiply(_: Any, left: Any, right: Any) -> Any:
    return left(left, right), lambda _, builder, __, values: builder.fmul(*values)


@operation
def add_scaled(_: Any, total: Any, factor: Any, vector: Any) -> Any:
    """`total + factor * vector`."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        factors = _repeat(builder, values[1], total.width)
        return _call(builder, "fmuladd", values[0].type, factors, values[2], values[0])

    return total(total, types.float32, vector), emit


@operation
def where_positive(_: Any, test: Any, vector: Any) -> Any:
    """`vector`, with 0 wherever `test` is not above 0."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        zeros = values[0].type(None)
        return builder.select(builder.fcmp_ordered(">", values[0], zeros), values[1], zeros)

    return vector(test, vector), emit


@operation
def logarithm(_: Any, vector: Any) -> Any:
    """About log2. Read as an integer, a float is its own logarithm, exact at the powers of two."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        floats, integers = values[0].type, ir.VectorType(int32_t, vector.width)
        bits = builder.sub(builder.bitcast(values[0], integers), integers(ONE_AS_BITS))
        return builder.fmul(builder.sitofp(bits, floats), floats(1 / BITS_PER_DOUBLING))

    return vector(vector), emit


@operation
def add_up(_: Any, vector: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        (sums,) = values
        while (half := sums.type.count // 2) > 0:
            low, high = (_pick(builder, sums, range(first, first + half)) for first in (0, half))
            sums = builder.fadd(low, high)
        return builder.extract_element(sums, int32_t(0))

    return types.float32(vector), emit


@operation
def count_above(_: Any, vector: Any, bar: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        above = builder.fcmp_ordered(">", values[0], _repeat(builder, values[1], vector.width))
        bits = builder.bitcast(above, ir.IntType(vector.width))
        return builder.zext(builder.ctpop(bits), ir.IntType(64))

    return types.int64(vector, types.float32), emit


def _address(context: Any, builder: Any, kind: Any, values: Any, vector: Vector) -> Any:
    """An array of several dimensions counts as flat."""
    array, start, *_ = values
    first = builder.gep(context.make_array(kind)(context, builder, array).data, [start])
    return builder.bitcast(first, ir.VectorType(FLOAT, vector.width).as_pointer())


def _repeat(builder: Any, value: Any, width: int) -> Any:
    single = builder.insert_element(ir.VectorType(FLOAT, 1)(None), value, int32_t(0))
    return _pick(builder, single, [0] * width)


def _pick(builder: Any, vector: Any, places: Any) -> Any:
    return builder.shuffle_vector(vector, vector, ir.VectorType(int32_t, len(places))(list(places)))


def _call(builder: Any, name: str, kind: Any, *values: Any) -> Any:
    signature = ir.FunctionType(kind, [value.type for value in values])
    function = get_or_insert_function(builder.module, signature, f"llvm.{name}.v{kind.count}f32")
    return builder.call(function, values)
