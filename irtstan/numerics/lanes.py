"""Sixteen numbers that compute as one: a SIMD value for numba kernels.

numba will not vectorise a short loop, nor one that calls `exp`. A `Lanes` value is an LLVM vector,
which becomes whatever the processor has (AVX, NEON). It takes the usual operators, a scalar operand
stands for all lanes, and comparisons give masks for `where`. This file only teaches numba the type.
"""

import operator
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from llvmlite import ir
from numba.core import cgutils, types
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

from irtstan.arrays import Array
from irtstan.numerics.jit import inline

WIDTH = 16
Lanes = Any  # exists only inside kernels
_I32 = ir.IntType(32)
_FUSED = ("contract",)


def padded(count: int) -> int:
    """The next multiple of WIDTH."""
    return -(-count // WIDTH) * WIDTH


def pad_to_lanes(values: Array, spare: float | None = None) -> Array:
    """In single precision, with the last axis filled out by its last entry, or else by `spare`."""
    result = np.empty((*values.shape[:-1], padded(size := values.shape[-1])), np.float32)
    result[..., :size], result[..., size:] = values, values[..., -1:] if spare is None else spare
    return result


class LanesType(types.Type):
    def __init__(self, dtype: types.Type) -> None:
        self.dtype = dtype
        super().__init__(f"Lanes({dtype})")


@register_model(LanesType)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, lanes: LanesType) -> None:
        element = manager.lookup(lanes.dtype).get_value_type()
        super().__init__(manager, lanes, ir.VectorType(element, WIDTH))


SINGLE, DOUBLE, MASK = LanesType(types.float32), LanesType(types.float64), LanesType(types.boolean)


def _shuffle(builder: Any, first: Any, second: Any, order: Sequence[int]) -> Any:
    indices = ir.Constant(ir.VectorType(_I32, len(order)), list(order))
    return builder.shuffle_vector(first, second, indices)


def _convert(context: Any, builder: Any, value: Any, source: Any, target: LanesType) -> Any:
    vector = context.get_value_type(target)
    if not isinstance(source, LanesType):
        scalar = context.cast(builder, value, source, target.dtype)
        first = builder.insert_element(vector(ir.Undefined), scalar, _I32(0))
        return _shuffle(builder, first, first, [0] * WIDTH)
    if source == target:
        return value
    if source == MASK:
        return builder.select(value, vector([1.0] * WIDTH), vector([0.0] * WIDTH))
    if isinstance(source.dtype, types.Integer):
        return builder.sitofp(value, vector)
    return builder.fpext(value, vector) if target == DOUBLE else builder.fptrunc(value, vector)


def _common(*operands: Any) -> Any:
    """The lanes type of an operation: the widest among its operands, or None."""
    present = [operand for operand in operands if isinstance(operand, LanesType)]
    return next((wide for wide in (DOUBLE, SINGLE, *present) if wide in present), None)


def _operands(context: Any, builder: Any, kinds: Sequence[Any], values: Sequence[Any]) -> list[Any]:
    target = _common(*kinds) or SINGLE
    return [_convert(context, builder, *pair, target) for pair in zip(values, kinds, strict=True)]


def _call(builder: Any, name: str, value: Any) -> Any:
    bits = 64 if isinstance(value.type.element, ir.DoubleType) else 32
    signature = ir.FunctionType(value.type, [value.type])
    function = cgutils.get_or_insert_function(builder.module, signature, f"{name}.v{WIDTH}f{bits}")
    return builder.call(function, [value])


def _binary(function: Any, emit: Callable[..., Any], result: Any = None) -> None:
    type_callable(function)(lambda _: lambda x, y: _common(x, y) and (result or _common(x, y)))

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return emit(builder, *_operands(context, builder, signature.args, values))

    for pair in ((LanesType, LanesType), (LanesType, types.Number), (types.Number, LanesType)):
        lower_builtin(function, *pair)(lower)


def _unary(function: Any, emit: Callable[..., Any]) -> None:
    type_callable(function)(lambda _: lambda x: _common(x))
    lower_builtin(function, LanesType)(lambda _, builder, __, values: emit(builder, values[0]))


def _arithmetic(on_floats: str, on_integers: str) -> Callable[..., Any]:
    def emit(builder: Any, x: Any, y: Any) -> Any:
        if isinstance(x.type.element, ir.IntType):
            return getattr(builder, on_integers)(x, y)
        return getattr(builder, on_floats)(x, y, flags=_FUSED)

    return emit


for _name, _floats, _integers in [
    ("add", "fadd", "add"),
    ("sub", "fsub", "sub"),
    ("mul", "fmul", "mul"),
    ("truediv", "fdiv", ""),
    ("and", "", "and_"),
    ("or", "", "or_"),
    ("xor", "", "xor"),
    ("lshift", "", "shl"),
    ("rshift", "", "lshr"),
]:
    for _method in (f"__{_name}__", f"__i{_name}__"):
        _binary(getattr(operator, _method), _arithmetic(_floats, _integers))
for _name, _sign in [("lt", "<"), ("le", "<="), ("gt", ">"), ("ge", ">="), ("eq", "==")]:
    _binary(getattr(operator, _name), lambda b, x, y, s=_sign: b.fcmp_ordered(s, x, y), MASK)
_unary(operator.neg, lambda builder, x: builder.fneg(x))
_unary(operator.invert, lambda builder, x: builder.not_(x))
_unary(abs, lambda builder, x: _call(builder, "llvm.fabs", x))


def _larger(builder: Any, x: Any, y: Any) -> Any:
    return builder.select(builder.fcmp_ordered(">", x, y), x, y)


def _smaller(builder: Any, x: Any, y: Any) -> Any:
    return builder.select(builder.fcmp_ordered("<", x, y), x, y)


def _pairwise(emit: Callable[..., Any]) -> Any:
    def define(_: Any, x: Any, y: Any) -> Any:
        return _common(x, y)(x, y), lambda c, b, s, v: emit(b, *_operands(c, b, s.args, v))

    return intrinsic(define)


def _elementwise(emit: Callable[..., Any], result: Callable[[Any], Any] = lambda x: x) -> Any:
    return intrinsic(lambda _, x: (result(x)(x), lambda c, b, s, v: emit(b, v[0])))


def _conversion(target: LanesType) -> Any:
    return intrinsic(lambda _, x: (target(x), lambda c, b, s, v: _convert(c, b, v[0], x, target)))


def _reduction(combine: Callable[..., Any]) -> Any:
    def emit(builder: Any, x: Any) -> Any:
        while (half := x.type.count // 2) >= 1:
            halves = [_shuffle(builder, x, x, range(at, at + half)) for at in (0, half)]
            x = combine(builder, *halves)
        return builder.extract_element(x, _I32(0))

    return _elementwise(emit, lambda x: x.dtype)


def _running_total(builder: Any, x: Any) -> Any:
    # Within runs of four first: shuffles that stay inside 128 bits are the cheap ones.
    zero = x.type([0.0] * WIDTH)
    orders = [[at - by if at % 4 >= by else WIDTH for at in range(WIDTH)] for by in (1, 2)]
    orders += [[at // by * by - 1 if at & by else WIDTH for at in range(WIDTH)] for by in (4, 8)]
    for order in orders:
        x = builder.fadd(x, _shuffle(builder, x, zero, order))
    return x


def _count(builder: Any, mask: Any) -> Any:
    return builder.zext(builder.ctpop(builder.bitcast(mask, ir.IntType(WIDTH))), ir.IntType(64))


single, double = _conversion(SINGLE), _conversion(DOUBLE)  # of a scalar, a mask or other lanes
maximum, minimum = _pairwise(_larger), _pairwise(_smaller)
sqrt = _elementwise(lambda builder, x: _call(builder, "llvm.sqrt", x))
nearest = _elementwise(lambda builder, x: _call(builder, "llvm.rint", x))
running_total = _elementwise(_running_total)
total, largest = _reduction(lambda builder, x, y: builder.fadd(x, y)), _reduction(_larger)
count = _elementwise(_count, lambda _: types.int64)  # of the true lanes of a mask
last = _elementwise(lambda b, x: b.extract_element(x, _I32(WIDTH - 1)), lambda x: x.dtype)


@intrinsic
def lane_numbers(_: Any) -> Any:
    return SINGLE(), lambda c, *_: c.get_value_type(SINGLE)([float(at) for at in range(WIDTH)])


@intrinsic
def where(_: Any, mask: Any, x: Any, y: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.select(values[0], *_operands(context, builder, (x, y), values[1:]))

    return (_common(x, y) or SINGLE)(mask, x, y), emit


def _address(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    kind, index_kind = signature.args[:2]
    indices, kinds = [values[1]], [index_kind]
    if isinstance(index_kind, types.BaseTuple):
        indices, kinds = cgutils.unpack_tuple(builder, values[1]), list(index_kind)
    indices = [context.cast(builder, *at, types.intp) for at in zip(indices, kinds, strict=True)]
    array = context.make_array(kind)(context, builder, values[0])
    pointer = cgutils.get_item_pointer(context, builder, kind, array, indices)
    return builder.bitcast(pointer, context.get_value_type(LanesType(kind.dtype)).as_pointer())


@intrinsic
def load(_: Any, array: Any, index: Any) -> Any:
    """The WIDTH entries from `array[index]` on, along the last axis. Bounds are not checked."""
    if array.layout != "C":
        return None
    return LanesType(array.dtype)(array, index), lambda c, b, s, v: b.load(
        _address(c, b, s, v), align=1
    )


@intrinsic
def store(_: Any, array: Any, index: Any, lanes: Any) -> Any:
    """The reverse of `load`, converting to the array's precision."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        value = _convert(context, builder, values[2], lanes, LanesType(array.dtype))
        builder.store(value, _address(context, builder, signature, values), align=1)
        return context.get_dummy_value()

    return (types.none(array, index, lanes), emit) if array.layout == "C" else None


@inline
def load_or_repeat(array: Array, at: int, repeat: bool) -> Lanes:
    """`load` for a single-precision vector or, with `repeat`, its entry `at` in every lane."""
    return single(array[at]) if repeat else load(array, at)


def polynomial(for_single: Sequence[float], for_double: Sequence[float]) -> Any:
    """A lanes function with these coefficients, lowest power first, by precision."""

    def emit(builder: Any, x: Any) -> Any:
        coefficients = for_double if isinstance(x.type.element, ir.DoubleType) else for_single
        terms = [x.type([float(value)] * WIDTH) for value in coefficients]

        def horner(terms: Sequence[Any], at: Any) -> Any:
            result = terms[-1]
            for term in terms[-2::-1]:
                result = builder.fadd(builder.fmul(result, at, flags=_FUSED), term, flags=_FUSED)
            return result

        # Even and odd powers are summed apart, so that the processor can work on both at once.
        square = builder.fmul(x, x)
        return horner([horner(terms[::2], square), horner(terms[1::2], square)], x)

    return _elementwise(emit)


def _float_layout(x: Any) -> tuple[Any, Any, Callable[[int], Any]]:
    info = np.finfo(np.float64 if isinstance(x.type.element, ir.DoubleType) else np.float32)
    integers = ir.VectorType(ir.IntType(info.bits), WIDTH)
    return info, integers, lambda value: integers([int(value)] * WIDTH)


def _times_power_of_two(builder: Any, x: Any, power: Any) -> Any:
    info, integers, constant = _float_layout(x)
    whole = builder.fptosi(power, ir.VectorType(_I32, WIDTH))
    shift = builder.shl(builder.sext(whole, integers), constant(info.nmant))
    return builder.bitcast(builder.add(builder.bitcast(x, integers), shift), x.type)


def _split(builder: Any, x: Any) -> tuple[Any, Any]:
    info, integers, constant = _float_layout(x)
    bits = builder.bitcast(x, integers)
    root_half = np.sqrt(info.dtype.type(0.5)).view(f"i{info.bits // 8}")
    power = builder.ashr(builder.sub(bits, constant(root_half)), constant(info.nmant))
    fraction = builder.sub(bits, builder.shl(power, constant(info.nmant)))
    small_power = builder.trunc(power, ir.VectorType(_I32, WIDTH))
    return builder.bitcast(fraction, x.type), builder.sitofp(small_power, x.type)


times_power_of_two = _pairwise(_times_power_of_two)
# A positive x is mantissa(x) * 2^exponent(x), with the mantissa between sqrt(1/2) and sqrt(2).
mantissa = _elementwise(lambda builder, x: _split(builder, x)[0])
exponent = _elementwise(lambda builder, x: _split(builder, x)[1])
