"""A SIMD vector of floats for Numba, in generic LLVM IR, so that any CPU can run it."""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import binding, ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, overload, register_model

LANES = 16 if "+avx512f" in binding.get_host_cpu_features().flatten() else 8

_IR = ir.VectorType(ir.FloatType(), LANES)
_INDEX = ir.IntType(32)


class Vector(types.Type):
    """Numba's name for LANES floats that are worked on at once."""

    def __init__(self, dtype: types.Float) -> None:
        super().__init__(f"{dtype}x{LANES}")
        self.dtype = dtype


# Loads, stores, arithmetic, `rint`, `if_less` and `hadamard` take float64 too.
_VECTOR = Vector(types.float32)


@register_model(Vector)
class _Model(models.PrimitiveModel):
    def __init__(self, manager: Any, numba_type: Any) -> None:
        lane = manager.lookup(numba_type.dtype).get_value_type()
        super().__init__(manager, numba_type, ir.VectorType(lane, LANES))


def _address(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    data = context.make_array(signature.args[0])(context, builder, args[0]).data
    vector = context.get_value_type(Vector(signature.args[0].dtype))
    return builder.bitcast(builder.gep(data, [args[1]]), vector.as_pointer())


def _call(name: str) -> Callable[..., Any]:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        kind = ir.FunctionType(args[0].type, [args[0].type] * len(args))
        symbol = f"llvm.{name}.v{LANES}f{signature.return_type.dtype.bitwidth}"
        function = cgutils.get_or_insert_function(builder.module, kind, symbol)
        return builder.call(function, args)

    return generate


@intrinsic
def load(_: Any, array: Any, offset: Any) -> Any:
    """The vector at a flat offset in a contiguous array."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.load(_address(context, builder, signature, args), align=4)

    return Vector(array.dtype)(array, types.intp), generate


@intrinsic
def store(_: Any, array: Any, offset: Any, vector: Any) -> Any:
    """Write a vector at a flat offset in a contiguous array."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        builder.store(args[2], _address(context, builder, signature, args), align=4)

    return types.void(array, types.intp, Vector(array.dtype)), generate


@intrinsic
def add_to(_: Any, array: Any, offset: Any, vector: Any) -> Any:
    """Add a vector of float32 to the kernel's sums, which are float64, at a flat offset."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        address = _address(context, builder, signature, args)
        held = builder.load(address, align=8)
        builder.store(builder.fadd(held, builder.fpext(args[2], held.type)), address, align=8)

    return types.void(types.float64[:, :, ::1], types.intp, _VECTOR), generate


@intrinsic
def splat(_: Any, value: Any) -> Any:
    """One number in every lane, as float32."""
    return _VECTOR(types.float32), _repeat


@intrinsic
def splat_double(_: Any, value: Any) -> Any:
    return Vector(types.float64)(types.float64), _repeat


def _repeat(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    empty = ir.VectorType(args[0].type, LANES)(ir.Undefined)
    first = builder.insert_element(empty, args[0], _INDEX(0))
    return builder.shuffle_vector(first, first, ir.VectorType(_INDEX, LANES)(None))


@intrinsic
def if_less(_: Any, a: Any, b: Any, then: Any, otherwise: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.select(builder.fcmp_ordered("<", *args[:2]), *args[2:])

    return a(a, a, a, a), generate


@intrinsic
def fma(_: Any, a: Any, b: Any, c: Any) -> Any:
    """a·b + c."""
    return _VECTOR(_VECTOR, _VECTOR, _VECTOR), _call("fmuladd")


@intrinsic
def rint(_: Any, a: Any) -> Any:
    """The nearest whole numbers."""
    return a(a), _call("rint")


@intrinsic
def to_single(_: Any, a: Any) -> Any:
    return _VECTOR(a), lambda context, builder, signature, args: builder.fptrunc(args[0], _IR)


@intrinsic
def maximum(_: Any, a: Any, b: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.select(builder.fcmp_ordered(">", *args), *args)

    return _VECTOR(_VECTOR, _VECTOR), generate


@intrinsic
def if_at_most(_: Any, a: Any, limit: Any, value: Any) -> Any:
    """`value` where a ≤ limit, and zero elsewhere, including where a is NaN."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.select(builder.fcmp_ordered("<=", *args[:2]), args[2], _IR(None))

    return _VECTOR(_VECTOR, _VECTOR, _VECTOR), generate


@intrinsic
def hadamard(_: Any, a: Any) -> Any:
    """The Walsh–Hadamard transform of the lanes."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        vector, lanes = args[0], range(LANES)
        for bit in (1 << level for level in range(LANES.bit_length() - 1)):
            partners = ir.VectorType(_INDEX, LANES)([lane ^ bit for lane in lanes])
            signs = vector.type([-1.0 if lane & bit else 1.0 for lane in lanes])
            other = builder.shuffle_vector(vector, vector, partners)
            vector = _call("fmuladd")(context, builder, signature, [vector, signs, other])
        return vector

    return a(a), generate


def _define(symbol: Callable[..., Any], instruction: str) -> None:
    @intrinsic
    def apply(_: Any, a: Any, b: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            return getattr(builder, instruction)(*args)

        return a(a, a), generate

    @overload(symbol)
    def _(a, b):  # type: ignore[no-untyped-def]  # Numba wants both signatures alike
        return (lambda a, b: apply(a, b)) if isinstance(a, Vector) and a == b else None


_define(operator.add, "fadd")
_define(operator.sub, "fsub")
_define(operator.mul, "fmul")
_define(operator.truediv, "fdiv")
