"""A numba number type that holds one float32, and stays float32 whatever number it meets.

numba promotes a float32 to float64 as soon as it meets a Python literal, as in `0.5 * x` or `x - 3`.
A GPU pays for that with twice the registers, and with arithmetic that is 2 to 64 times slower.
This type rounds the literal instead, as `lanes` does, so both run the same functions in the same precision.
"""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core.typeconv import Conversion
from numba.core.typing.templates import AbstractTemplate, infer_global
from numba.extending import lower_builtin, lower_cast, models, register_model, type_callable

from headforge.kernels.lanes import Real


class _Single(types.Type):
    def can_convert_from(self, _context: Any, other: types.Type) -> Conversion | None:
        return Conversion.safe if isinstance(other, types.Float | types.Integer) else None


_SINGLE = _Single("single")
register_model(_Single)(lambda manager, kind: models.PrimitiveModel(manager, kind, ir.FloatType()))


def single(number: float) -> Real:
    """A number whose arithmetic stays in float32.

    Parameters
    ----------
    number
        Any real number. It is rounded to float32.

    Returns
    -------
    Real
        In a kernel, a value that supports +, −, ×, / and `max`. From Python, a `numpy.float32`.
    """
    return np.float32(number)


def plain(value: Real) -> np.float32:
    """The inverse of `single`, for storing a result in an array.

    Parameters
    ----------
    value
        A result of arithmetic on `single` numbers.

    Returns
    -------
    numpy.float32
        The same value as an ordinary number.
    """
    return np.float32(value)


@lower_cast(types.Number, _Single)
def _round_to_single(context: Any, builder: Any, source: Any, _target: Any, value: Any) -> Any:
    return context.cast(builder, value, source, types.float32)


def _define_conversion(function: Callable, result: types.Type) -> None:
    """numba casts the argument to `_Single` first, and that has the bits of a float32 already."""
    type_callable(function)(lambda _context: lambda _value: result(_SINGLE))
    lower_builtin(function, _Single)(lambda _context, _builder, _signature, values: values[0])


def _define_operation(function: Callable, count: int, emit: Callable) -> None:
    """Let `function` take `count` arguments, of which at least one is `_Single`."""

    class Template(AbstractTemplate):
        def generic(self, arguments: tuple, _keywords: dict) -> Any:
            if _SINGLE in arguments and len(arguments) == count:
                return _SINGLE(*[_SINGLE] * count)
            return None

    infer_global(function)(Template)
    lower_builtin(function, *[_Single] * count)(lambda _context, builder, _, values: emit(builder, *values))


_define_conversion(single, _SINGLE)
_define_conversion(plain, types.float32)
_define_operation(operator.add, 2, lambda builder, a, b: builder.fadd(a, b))
_define_operation(operator.sub, 2, lambda builder, a, b: builder.fsub(a, b))
_define_operation(operator.mul, 2, lambda builder, a, b: builder.fmul(a, b))
_define_operation(operator.truediv, 2, lambda builder, a, b: builder.fdiv(a, b))
# The GPU's compiler reads an LLVM that is older than the instruction `fneg`.
_define_operation(operator.neg, 1, lambda builder, a: builder.fsub(a.type(-0.0), a))
_define_operation(max, 2, lambda builder, a, b: builder.select(builder.fcmp_ordered(">", a, b), a, b))
