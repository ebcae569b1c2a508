"""The only place that reads the text of torch's errors, which have no types to tell them apart."""

import re
from enum import Enum


class TorchError(Enum):
    """Each holds fragments that have outlived changes to torch's wording. The first that fits is taken."""

    FREED_GRAPH = ("backward through the graph a second time",)
    NO_GRAPH = ("does not require grad and does not have a grad_fn",)
    NO_PATH_TO_INPUT = ("does not require grad", "not have been used in the graph")
    LEAF_MODIFIED = ("leaf Variable that requires grad",)
    VIEW_FROM_HOOK = ("BackwardHookFunctionBackward is a view",)
    VIEW_FROM_FUNCTION = ("created inside a custom Function",)
    ONE_OF_SEVERAL_VIEWS = ("returns multiple views",)
    VIEW_FROM_NO_GRAD = ("was created in no_grad mode",)
    OTHER_PROTECTED_VIEW = ("is a view and",)
    SAVED_MODIFIED = ("modified by an inplace operation",)
    ONCE_DIFFERENTIABLE = ("differentiate twice",)
    NO_SUCH_DEVICE = (
        "not compiled with CUDA",
        "No CUDA GPUs are available",
        "no NVIDIA driver",
        "not linked with support for",
        "torch.cuda.is_available() is False",
        "from the 'MPS' backend",
        "from the 'CUDA' backend",
        "invalid device ordinal",
    )
    MIXED_DEVICES = ("to be on the same device",)
    NUMPY_OFF_THE_CPU = ("device type tensor to numpy",)
    INVALID_GRADIENT = ("invalid gradient at index",)
    MIXED_DTYPES = (
        "did not match Double",
        "did not match Float",
        "same scalar type",
        "same dtype",
        "dtypes match",
        "Expected self.dtype to be equal",
        "expected scalar type",
    )
    NOT_A_SCALAR = ("implicitly created only for scalar outputs",)
    UPSTREAM_SHAPE = ("Mismatch in shape: grad_output",)
    NUMPY_OF_TRACKED = ("numpy() on Tensor that requires grad",)
    NON_LEAF = (
        "not a leaf Tensor is being accessed",
        "optimize a non-leaf Tensor",
        "requires_grad flags of leaf variables",
        "(graph leaves) support the deepcopy protocol",
    )
    FLIP_DIMS = ("argument 'dims' must be tuple of ints",)
    NEGATIVE_STEP = ("step must be greater than zero",)
    SLOT_COUNT = ("returned an incorrect number of gradients",)
    SLOT_OF_NON_TENSOR = ("gradient different than None at position",)
    SAVED_NON_TENSOR = ("save_for_backward can only save variables",)
    GRADCHECK = ("Jacobian mismatch for output",)
    INFERENCE_TENSOR = ("Inference tensors cannot be saved", "inference tensor outside InferenceMode")
    ANOMALY = ("returned nan values in its",)
    NO_FORMULA = ("no autograd formula was registered", "derivative for ")
    OPERATOR_ALIASES = ("The output of this custom operator",)
    WRITING_OPERATOR = ("autograd formula for non-functional operator",)
    NO_FAKE = ("no fake impl registered",)
    NUMPY_WHILE_TRACING = (".numpy() is not supported for tensor subclasses",)
    NEGATIVE_STRIDE = ("stride in the given numpy array is negative",)
    NO_JVP = ("must implement the jvp function",)
    NO_VMAP = ("does not have vmap support",)
    VMAP_CONTROL_FLOW = ("data-dependent control flow",)
    CHECKPOINT_MISMATCH = (
        "torch.utils.checkpoint: Recomputed values",
        "tensors was saved during the original forward",
        "save more tensors during recomputation",
    )
    REENTRANT_CHECKPOINT = ("torch.utils.checkpoint is incompatible", "this checkpoint() is not necessary")
    CHECKPOINT_WITHOUT_NODE = ("None of the inputs have requires_grad=True",)
    COMPILED_TWICE = ("non-empty donated buffers", "does not currently support double backward")
    DDP_UNUSED = ("Expected to have finished reduction in the prior iteration",)
    DDP_TWICE = ("Expected to mark a variable ready only once",)
    SCALER_ORDER = (
        "has already been called on this optimizer",
        "has already been called since the last update",
        "is being called after step()",
        "No inf checks were recorded",
        "but _scale is None",
    )

    @classmethod
    def of(cls, error: BaseException | None) -> "TorchError | None":
        text = str(error)
        return next((known for known in cls if any(fragment in text for fragment in known.value)), None)


def versions_in(error: BaseException | None) -> tuple[int, int] | None:
    """From a version error: the saved tensor's version now, and when it was saved."""
    match = re.search(r"at version (\d+); expected version (\d+)", str(error))
    return (int(match[1]), int(match[2])) if match else None


def operator_named_in(error: BaseException) -> str:
    """From an error about a missing backward: such as `mine::triple`."""
    match = re.search(r"(?:backward through|derivative for) '?(?:aten::)?(\w+(?:(?:\.|::)\w+)?)", str(error))
    return match[1].replace(".", "::") if match else ""


def is_about_an_earlier_write(error: BaseException) -> bool:
    """Whether a protected view was refused when it was next used, and not at the write itself."""
    return "has been modified inplace" in str(error)
