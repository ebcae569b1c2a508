"""Every private name of torch's that this package relies on. A torch that lacks one is refused here."""

import pkgutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from operator import attrgetter, methodcaller
from typing import TYPE_CHECKING, Any

import torch

from gradschool.errors import NotebookError


class UnsupportedTorch(NotebookError, ImportError):
    """It lacks a private name that gradschool needs."""


def _find(name: str) -> Any:
    try:
        return pkgutil.resolve_name(name)
    except (ImportError, AttributeError):
        raise UnsupportedTorch(
            f"gradschool needs `{name.replace(':', '.')}`, and torch {torch.__version__} does not have it. "
            "Install a torch from 2.10 to 2.14, or upgrade gradschool."
        ) from None


def _reader(owner: str, name: str, reader: Callable[[str], Any] = attrgetter) -> Callable[[Any], Any]:
    """Reads `name` from an object. `owner` is a sample of such objects, or their class."""
    _find(f"{owner}.{name}")
    return reader(name)


# Containers of tensors.
tree_leaves = _find("torch.utils._pytree:tree_leaves")
tree_map = _find("torch.utils._pytree:tree_map")
tree_map_only = _find("torch.utils._pytree:tree_map_only")

# Modes and hooks.
if TYPE_CHECKING:
    from torch.utils._python_dispatch import TorchDispatchMode as TorchDispatchMode
else:
    TorchDispatchMode = _find("torch.utils._python_dispatch:TorchDispatchMode")


class DispatchMode(TorchDispatchMode):
    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        # Otherwise every operator goes through a wrapper that switches the compiler off, at twice the cost.
        return False


current_dispatch_mode = _find("torch.utils._python_dispatch:_get_current_dispatch_mode")
dispatch_modes = _find("torch.utils._python_dispatch:_get_current_dispatch_mode_stack")
pop_dispatch_mode = _find("torch.utils._python_dispatch:_pop_mode")
without_top_dispatch_mode = _find("torch.utils._python_dispatch:_pop_mode_temporarily")
count_function_modes = _find("torch._C:_len_torch_function_stack")
pop_function_mode = _find("torch.overrides:_pop_mode")
push_function_mode = _find("torch.overrides:_push_mode")
is_forward_mode_enabled = _find("torch._C:_is_fwd_grad_enabled")
without_torch_function = _find("torch._C:DisableTorchFunction")
in_func_transform = _find("torch._C:_are_functorch_transforms_active")
top_saved_tensors_hooks = _find("torch._C:_autograd._top_saved_tensors_default_hooks")
pop_saved_tensors_hooks = _find("torch._C:_autograd._pop_saved_tensors_default_hooks")
push_saved_tensors_hooks = _find("torch._C:_autograd._push_saved_tensors_default_hooks")
GLOBAL_MODULE_HOOKS = [
    _find(f"torch.nn.modules.module:_global_{when}_hooks")
    for when in ("forward", "forward_pre", "backward", "backward_pre")
]
_forward_mode_level = _reader("torch.autograd:forward_ad", "_current_level")
# torch imports these on first use, which takes seconds.
COMPILER_MODULE, SHAPES_MODULE = "torch._dynamo", "torch.fx.experimental.symbolic_shapes"


_exclude_key = _find("torch._C:_SetExcludeDispatchKeyGuard")
_KEYS = _find("torch._C:DispatchKey")
# The functions whose frames show that a module, or compiled code, is running; and the node of compiled code.
MODULE_CALL = _find("torch.nn:Module._call_impl").__code__
COMPILED_CALL, COMPILED_NODE = "compile_wrapper", "CompiledFunctionBackward"
# Classes in `torch.utils.checkpoint`, around the first and the second run of a non-reentrant checkpoint.
CHECKPOINT_HOOKS, RECOMPUTATION_HOOKS = "_checkpoint_hook", "_recomputation_hook"
_find(f"torch.utils.checkpoint:{CHECKPOINT_HOOKS}")
_find(f"torch.utils.checkpoint:{RECOMPUTATION_HOOKS}")


@contextmanager
def lazy_conjugates_resolved() -> Iterator[None]:
    with _exclude_key(_KEYS.Conjugate, False), _exclude_key(_KEYS.Negative, False):
        yield


_without_dispatch = _find("torch._C:_DisableTorchDispatch")
_without_modes = _find("torch.utils._python_dispatch:_disable_current_modes")
# Where TorchScript's tracer starts. Under any dispatch mode it loses track of a saved result.
TRACERS = [
    (_find("torch._C"), "_create_function_from_trace"),
    (_find("torch._C"), "_create_graph_by_tracing"),
    (_find("torch._C:ScriptModule"), "_create_method_from_trace"),
]


def guards_against_modes() -> tuple[Any, Any]:
    return _without_dispatch(), without_torch_function()


@contextmanager
def only_this_mode(mode: Any) -> Iterator[None]:
    """Also inside `guards_against_modes`."""
    with (
        _without_modes(),
        _exclude_key(_KEYS.Python, False),
        _exclude_key(_KEYS.PythonTLSSnapshot, False),
        mode,
    ):
        yield


def start_of_compiled_call() -> tuple[Any, str, Any]:
    """A function that every call of compiled code begins with: its module, its name and itself."""
    module, name = f"{COMPILER_MODULE}.eval_frame", "_callback_from_stance"
    return _find(module), name, _find(f"{module}:{name}")


def hidden_from_compiler(function: Any) -> Any:
    """The compiler leaves it, and all that it calls, alone. Unlike `torch.compiler.disable`, this is free."""
    skip = _find(f"{COMPILER_MODULE}.types:FrameAction.SKIP")
    strategy = _find(f"{COMPILER_MODULE}.types:FrameExecStrategy")(skip, skip)
    _find(f"{COMPILER_MODULE}.eval_frame:set_code_exec_strategy")(function.__code__, strategy)
    return function


@contextmanager
def default_compiler_settings() -> Iterator[None]:
    """Of those that decide whether code is compiled, and what it saves."""
    with (
        _find(f"{COMPILER_MODULE}.config:patch")(disable=False, suppress_errors=False),
        _find("torch._functorch.config:patch")(activation_memory_budget=1.0, aggressive_recomputation=False),
    ):
        yield


def error_behind(error: BaseException) -> BaseException:
    """The compiler wraps an error from the code that it traces in several of its own."""
    if not type(error).__module__.startswith(COMPILER_MODULE):
        return error
    inner = error.__cause__ or error.__context__
    while inner and inner.__cause__:
        inner = inner.__cause__
    return error_behind(inner) if inner else error


def fake_tensor_mode() -> Any:
    return _find("torch._subclasses.fake_tensor:FakeTensorMode")()


def in_forward_mode() -> bool:
    return _forward_mode_level(torch.autograd.forward_ad) >= 0


# The engine is this attribute of `torch.autograd.Variable`.
ENGINE = "_execution_engine"
ENGINE_ARGUMENTS = (
    "tensors",
    "grad_tensors",
    "keep_graph",
    "create_graph",
    "inputs",
    "allow_unreachable",
    "accumulate_grad",
)
engine_of = _reader("torch.autograd:Variable", ENGINE)

# Tensors and operators.
version_of = _reader("torch:Tensor", "_version")
base_of = _reader("torch:Tensor", "_base")
is_view = _reader("torch:Tensor", "_is_view", methodcaller)
sparse_values = _reader("torch:Tensor", "_values", methodcaller)
has_storage = _find("torch._C:_has_storage")
schema_of = _reader("torch:ops.aten.add.Tensor", "_schema")
# What `to` and `cpu` run when they copy.
TO_COPY = _find("torch:ops.aten._to_copy.default")
VERSION_AND_VIEW_ATTRIBUTES = {"_version", "_base", "_is_view"}

# Custom Functions.
NATIVE_APPLY = _find("torch._C:_FunctionBase").__dict__["apply"]
APPLY_IS_NATIVE = vars(torch.autograd.Function).get("apply") is NATIVE_APPLY
SingleLevelFunction = _find("torch.autograd.function:_SingleLevelFunction")
function_of = _reader("torch.autograd:Function._backward_cls", "_forward_cls")
_CUSTOM_OPERATORS = _find("torch._library.custom_ops:OPDEFS")


def parts_of_operator(operator: torch.library.CustomOpDef) -> tuple[Any, Any, Any]:
    """Its kernel, its `setup_context` and its backward. The last two may be `None`."""
    return operator._init_fn, operator._setup_context_fn, operator._backward_fn


def schema_of_operator(operator: torch.library.CustomOpDef) -> Any:
    return schema_of(operator._opoverload)


def has_kernel_for(operator: torch.library.CustomOpDef, device_type: str) -> bool:
    return not {None, device_type}.isdisjoint(operator._backend_fns)


def replaced_name(operator: torch.library.CustomOpDef) -> str:
    """Its name, if a later operator has taken that. It is then not safe to call."""
    return operator._qualname if _CUSTOM_OPERATORS.get(operator._qualname) is not operator else ""


def custom_operator_named(name: str) -> Any:
    """What `torch.library.custom_op` returned, for `mine::triple` or just `triple`; or `None`."""
    found = (x for key, x in list(_CUSTOM_OPERATORS.items()) if name in (key, key.partition("::")[2]))
    return next(found, None)


def custom_operator_function(name: str) -> Any:
    """The function that `torch.library.custom_op` was put on."""
    return getattr(custom_operator_named(name), "_init_fn", None)


def custom_operator_behind(function: Any) -> tuple[Any, Any, Any] | None:
    """If torch generated this Function for a custom operator: the operator, its function and its backward."""
    if function.__name__.startswith("GeneratedBackwardFor_"):
        for name, operator in list(_CUSTOM_OPERATORS.items()):
            if function.__name__ == f"GeneratedBackwardFor_{name.replace('::', '_')}_default":
                # With lists of tensors, torch flattens the arguments, and they no longer match the code's.
                if "Tensor[]" in str(schema_of(operator._opoverload)):
                    return None
                return operator, operator._init_fn, operator._backward_fn
    return None


# Nodes.
AccumulateGrad = _find("torch._C:_functions.AccumulateGrad")
_NODE = "torch._C:_functions.MulBackward0"
_PACKED, _UNPACKED = "_raw_saved_", "_saved_"
_find(f"{_NODE}.{_PACKED}self")
_find(f"{_NODE}.{_UNPACKED}self")
next_node_number = _find("torch._C:_autograd._get_sequence_nr")
node_number = _reader(_NODE, "_sequence_nr", methodcaller)
# The shape and dtype of each output of the forward operator.
outputs_of = _reader(_NODE, "_input_metadata")


def saved_names(node: Any) -> list[str]:
    return _saved_names(node.__class__)


@cache
def _saved_names(node_type: Any) -> list[str]:
    return [name.removeprefix(_PACKED) for name in dir(node_type) if name.startswith(_PACKED)]


def packed_saved(node: Any, name: str) -> list[Any]:
    """torch's `SavedTensor`s. Reading one checks no version, and runs no hook."""
    packed = getattr(node, _PACKED + name)
    return list(packed) if isinstance(packed, tuple | list) else [packed]


def unpack_saved(node: Any, name: str) -> Any:
    """Raises as backward would, if the tensor was freed or changed."""
    is_custom = isinstance(node, torch.autograd.function.BackwardCFunction)
    return node.saved_tensors if is_custom else getattr(node, _UNPACKED + name)


def was_training(node: Any) -> bool:
    return getattr(node, f"{_UNPACKED}training", False)
