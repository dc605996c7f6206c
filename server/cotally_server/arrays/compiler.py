"""numba's compiler, less the work that kernels don't need. That is about a third of its time.

By itself it optimises each function three times, and makes machine code even of those that are
only ever inlined. Here a kernel is optimised once, as a whole, and nothing else is.
"""

from typing import Any

from llvmlite import binding
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler, Flags

_ENVIRONMENT = "_ZN08NumbaEnv"  # the start of a global's name, which numba sets for each function


class _Kernel(JITCodeLibrary):  # type: ignore[misc]
    def _optimize_functions(self, module: Any) -> None:
        module.data_layout = self._codegen._data_layout

    def _optimize_final_module(self) -> None:
        passes = self._codegen._pass_builder()
        passes.getModulePassManager().run(self._final_module, passes)


class _Inlined(_Kernel):
    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True
        variables = self._get_module_for_linking().global_variables  # which it keeps for callers
        kept = (str(each) for each in variables if each.name.startswith(_ENVIRONMENT))
        self._final_module = binding.parse_assembly("\n".join(kept))
        super()._finalize_final_module()


class KernelCompiler(Compiler):  # type: ignore[misc]
    def compile_extra(self, function: Any) -> Any:
        state = self.state
        kind = _Inlined if state.flags.forceinline else _Kernel
        state.library = kind(state.targetctx.codegen(), function.__qualname__)
        state.library.enable_object_caching()
        return super().compile_extra(function)


# The flags are in the key of every typing rule that is looked up. numba's own comparison fills in
# each one's default, and its hash is the same for all.
Flags.__eq__ = lambda self, other: isinstance(other, Flags) and self._values == other._values
Flags.__hash__ = lambda self: hash(frozenset(self._values))
