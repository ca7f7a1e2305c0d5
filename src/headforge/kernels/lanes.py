"""A numba number type that holds one SIMD register of float32.

Arithmetic mixes freely with plain numbers, so the same function runs on lanes or in float64.
"""

import math
import operator
from collections.abc import Callable
from functools import partial, reduce
from typing import Any

import numba
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.codegen import get_host_cpu_features
from numba.core.typeconv import Conversion
from numba.core.typing.templates import AbstractTemplate, infer_global
from numba.extending import lower_builtin, lower_cast, models, register_model

CPU_FEATURES = getattr(numba.config, "CPU_FEATURES", None) or get_host_cpu_features()
WIDTH = 16 if "+avx512f" in CPU_FEATURES else 8
intrinsic: Callable[[Callable], Callable] = numba.extending.intrinsic  # numba supplies the first argument
Real = Any  # lanes, or a plain number
REGISTER = ir.VectorType(ir.FloatType(), WIDTH)
_INDICES = ir.VectorType(ir.IntType(32), WIDTH)
_FUSABLE = ("contract", "nsz")


class _Lanes(types.Type):
    def can_convert_from(self, _context: Any, other: types.Type) -> Conversion | None:
        return Conversion.safe if isinstance(other, types.Float | types.Integer) else None


LANES = _Lanes("lanes")
register_model(_Lanes)(lambda manager, kind: models.PrimitiveModel(manager, kind, REGISTER))


@lower_cast(types.Number, _Lanes)
def _broadcast(context: Any, builder: Any, source: Any, _target: Any, value: Any) -> Any:
    single = context.cast(builder, value, source, types.float32)
    first = builder.insert_element(REGISTER(None), single, _INDICES.element(0))
    return builder.shuffle_vector(first, first, _INDICES(None))


def _define(function: Callable, count: int, emit: Callable) -> None:
    """Let `function` take `count` arguments of which any are lanes."""

    class Template(AbstractTemplate):
        def generic(self, arguments: tuple, _keywords: dict) -> Any:
            return LANES(*[LANES] * count) if LANES in arguments and len(arguments) == count else None

    infer_global(function)(Template)
    lower_builtin(function, *[_Lanes] * count)(lambda _context, builder, _, values: emit(builder, *values))


def _larger(builder: Any, a: Any, b: Any) -> Any:
    return builder.select(builder.fcmp_ordered(">", a, b), a, b)


def _square_root(builder: Any, value: Any) -> Any:
    kind = ir.FunctionType(REGISTER, [REGISTER])
    return builder.call(
        cgutils.get_or_insert_function(builder.module, kind, f"llvm.sqrt.v{WIDTH}f32"), [value]
    )


_define(operator.add, 2, lambda builder, a, b: builder.fadd(a, b, flags=_FUSABLE))
_define(operator.iadd, 2, lambda builder, a, b: builder.fadd(a, b, flags=_FUSABLE))
_define(operator.sub, 2, lambda builder, a, b: builder.fsub(a, b, flags=_FUSABLE))
_define(operator.mul, 2, lambda builder, a, b: builder.fmul(a, b, flags=_FUSABLE))
_define(operator.truediv, 2, lambda builder, a, b: builder.fdiv(a, b, flags=_FUSABLE))
_define(operator.neg, 1, lambda builder, a: builder.fneg(a))
_define(max, 2, _larger)
_define(min, 2, lambda builder, a, b: builder.select(builder.fcmp_ordered("<", a, b), a, b))
_define(math.sqrt, 1, _square_root)


def _address(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    start = context.make_array(signature.args[0])(context, builder, values[0]).data
    return builder.bitcast(builder.gep(start, [values[1]]), REGISTER.as_pointer())


def _is_flat(array: Any) -> bool:
    return array.dtype == types.float32 and array.layout == "C"


@intrinsic
def load(_typing: Any, array: Any, _index: Any) -> Any:
    """The WIDTH values from a flat index of a float32 array. Bounds are not checked."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.load(_address(context, builder, signature, values), align=4, typ=REGISTER)

    return (LANES(array, types.intp), emit) if _is_flat(array) else None


@intrinsic
def store(_typing: Any, array: Any, _index: Any, _value: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        builder.store(values[2], _address(context, builder, signature, values), align=4)

    return (types.void(array, types.intp, LANES), emit) if _is_flat(array) else None


@intrinsic
def spread(_typing: Any, _value: Any) -> Any:
    """A number in every lane."""
    return LANES(LANES), lambda _context, _builder, _signature, values: values[0]


@intrinsic
def shifted(_typing: Any, _before: Any, _lanes: Any) -> Any:
    """Each lane's lower neighbour. The first lane's is the last of `before`."""

    def emit(_context: Any, builder: Any, _signature: Any, values: Any) -> Any:
        return builder.shuffle_vector(*values, _INDICES(list(range(WIDTH - 1, 2 * WIDTH - 1))))

    return LANES(LANES, LANES), emit


def _across_lanes(combine: Callable) -> Callable:
    def emit(_context: Any, builder: Any, _signature: Any, values: Any) -> Any:
        lanes = [builder.extract_element(values[0], _INDICES.element(i)) for i in range(WIDTH)]
        return reduce(partial(combine, builder), lanes)

    return emit


@intrinsic
def total(_typing: Any, _lanes: Any) -> Any:
    return types.float32(LANES), _across_lanes(ir.IRBuilder.fadd)


@intrinsic
def largest(_typing: Any, _lanes: Any) -> Any:
    return types.float32(LANES), _across_lanes(_larger)


@intrinsic
def align_stack(_typing: Any) -> Any:
    """Call this first in a kernel that runs out of registers: LLVM spills them unaligned otherwise."""

    def emit(_context: Any, builder: Any, _signature: Any, _values: Any) -> None:
        slot = cgutils.alloca_once(builder, REGISTER)
        slot.align = 4 * WIDTH
        builder.asm(ir.FunctionType(ir.VoidType(), [slot.type]), "", "r", [slot], side_effect=True)

    return types.void(), emit
