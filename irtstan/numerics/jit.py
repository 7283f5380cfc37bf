"""How kernels are compiled and cached."""

from collections.abc import Callable
from functools import cache
from typing import Any

import numba
from numba import types
from numba.core.typing.templates import AbstractTemplate, AttributeTemplate
from numba.extending import infer_getattr, intrinsic, is_jitted, lower_builtin

from irtstan.kernel_cache import enable_caching, open_cache_directory

KERNEL_CACHE = open_cache_directory()


def _compiler(*, cached: bool, **options: object) -> Callable[[Callable[..., Any]], Any]:
    def compile_lazily(function: Callable[..., Any]) -> Any:
        dispatcher = numba.njit(error_model="numpy", no_cfunc_wrapper=True, **options)(function)
        if cached:
            enable_caching(dispatcher, KERNEL_CACHE)
        return dispatcher

    return compile_lazily


# A `kernel` can be called from Python, and is cached. A `step` or an `inline` function can be
# called only from a kernel. Without numba's runtime (_nrt) they cannot allocate, and no loop pays
# for reference counts.
inline = _compiler(cached=False, forceinline=True, no_cpython_wrapper=True, _nrt=False)
step = _compiler(cached=False, no_cpython_wrapper=True, _nrt=False)
kernel = _compiler(cached=True, nogil=True, _nrt=False)
# For code that allocates, or that takes a NumPy Generator.
managed_step = _compiler(cached=False, no_cpython_wrapper=True, _nrt=True)
managed_kernel = _compiler(cached=True, nogil=True, _nrt=True)
# A large kernel that another calls. Pasted into its caller, it is compiled once and not twice.
pasted_kernel = _compiler(cached=True, nogil=True, _nrt=True, inline="always")


def with_kernel_methods[State: type](state: State) -> State:
    """Let kernels call a NamedTuple's compiled methods. numba picks them by its class."""
    for name, member in vars(state).items():
        if is_jitted(member):
            # What it calls inherits this. Passing a large state from call to call slows a sweep.
            member.targetoptions["forceinline"] = True
            _declare_method(name)
    return state


@cache
def _declare_method(name: str) -> None:
    """The way that numba binds a jitclass's methods.

    `overload_method` is simpler, but its wrapper would compile each method a second time.
    """

    def method_of(state: Any) -> Any:
        return types.Dispatcher(getattr(state.instance_class, name))

    class Call(AbstractTemplate):
        key = types.BaseNamedTuple, name

        def generic(self, arguments: Any, keywords: Any) -> Any:
            with_state = self.this, *arguments
            return (
                method_of(self.this).get_call_type(self.context, with_state, keywords).as_method()
            )

    @infer_getattr
    class Lookup(AttributeTemplate):
        key = types.BaseNamedTuple

        def generic_resolve(self, state: Any, attribute: str) -> Any:
            is_ours = attribute == name and is_jitted(getattr(state.instance_class, name, None))
            return types.BoundFunction(Call, state) if is_ours else None

    @lower_builtin(Call.key, types.BaseNamedTuple, types.VarArg(types.Any))
    def call(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return context.get_function(method_of(signature.args[0]), signature)(builder, arguments)


@intrinsic
def borrowed(_: Any, state: Any) -> Any:
    """A NamedTuple whose arrays, however deep, count no references. The caller must keep it alive.

    A managed function otherwise counts each array that it is passed, in and out, with a lock.
    """

    def without_counts(context: Any, builder: Any, kind: Any, value: Any) -> Any:
        if isinstance(kind, types.Array):
            array = context.make_array(kind)(context, builder, value)
            array.meminfo = array.meminfo.type(None)
            return array._getvalue()
        for at, member in enumerate(kind if isinstance(kind, types.BaseTuple) else ()):
            bare = without_counts(context, builder, member, builder.extract_value(value, at))
            value = builder.insert_value(value, bare, at)
        return value

    return state(state), lambda c, b, _, values: without_counts(c, b, state, values[0])
