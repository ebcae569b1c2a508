"""The kind, the cause and the fix of each of torch's errors, for when no check has found a better line."""

from gradschool.diagnosis.torch_errors import TorchError as E

KNOWN_ERRORS: dict[E | None, tuple[str, str]] = {
    E.NOT_A_SCALAR: (
        "not_a_scalar",
        "`backward()` was called on a tensor with more than one entry.\n"
        "Reduce it to one number, with `.mean()` or `.sum()`, or pass the upstream gradient.",
    ),
    E.UPSTREAM_SHAPE: (
        "upstream_shape",
        "The upstream gradient is not shaped like the output.\n"
        "Give it one weight for each entry of the output.",
    ),
    E.NO_GRAPH: (
        "graph_cut",
        "Nothing behind this loss requires grad, and no cut was seen.\n"
        "Look for frozen parameters, and for an earlier `torch.set_grad_enabled(False)`.",
    ),
    E.NO_PATH_TO_INPUT: (
        "graph_cut",
        "The output does not depend on a tensor whose gradient is asked for, or that does not require grad.\n"
        "Ask about the very tensor that went into the output, and not a slice or a copy made afterwards.",
    ),
    E.NUMPY_OF_TRACKED: (
        "numpy_of_tracked",
        "NumPy would take the numbers out of the graph.\n"
        "Use `detach()` first if that is what you want, and torch's own operations if it is not.",
    ),
    E.NON_LEAF: (
        "not_a_leaf",
        "This needs a leaf, and the tensor is the result of an operation, "
        "if only of a `.to` or a `reshape`.\n"
        "Call `requires_grad_()` after that operation, or use `detach()` to make a new leaf.",
    ),
    E.FREED_GRAPH: (
        "freed_graph",
        "An earlier backward pass, which was not watched, freed part of this graph.\n"
        "Detach what is carried over from it, or compute that again.",
    ),
    E.FLIP_DIMS: (
        "flip_dims",
        "`torch.flip` takes a tuple as `dims=`.\nWrite `dims=(1,)` for one dimension.",
    ),
    E.NEGATIVE_STEP: (
        "negative_step",
        "PyTorch has no negative step in a slice.\nUse `flip`, which makes a copy.",
    ),
    E.SLOT_COUNT: (
        "missing_slot",
        "A Function's `backward` must return one value for each argument of `forward`.\n"
        "Return `None` for those that are not tensors.",
    ),
    E.SLOT_OF_NON_TENSOR: (
        "gradient_for_non_tensor",
        "A Function's `backward` returned a tensor for an argument that is not one.\n"
        "Return the gradients in `forward`'s order, with `None` for such an argument.",
    ),
    E.SAVED_NON_TENSOR: (
        "saved_non_tensor",
        "This Function passes something other than a tensor to `save_for_backward`.\n"
        "Keep numbers, shapes and options as attributes of `ctx`.",
    ),
    E.GRADCHECK: (
        "wrong_gradient",
        "The gradient is not the slope that `gradcheck` measured.\nThat is a bug, unless the inputs are "
        "`float32`, or at a point with no derivative, or the gradient is a surrogate on purpose.",
    ),
    E.INVALID_GRADIENT: (
        "wrong_shape",
        "A backward returned a gradient that does not fit its input.\nGive it the input's shape and device.",
    ),
    E.SAVED_MODIFIED: (
        "saved_modified",
        "A tensor that this backward needs was changed in place, by a write that was not watched.\n"
        "Put the forward pass inside the block too.",
    ),
    E.LEAF_MODIFIED: (
        "leaf_modified",
        "This writes into a leaf that requires grad, or a view of one, while autograd is recording.\n"
        "For an update, put it under `torch.no_grad()`. In a forward pass, write to a clone.",
    ),
    E.VIEW_FROM_HOOK: (
        "view_modified",
        "A module with a full backward hook hands on views of its inputs and outputs, "
        "and this writes to one.\n"
        "Write out of place (`inplace=False`), or put the hook on the tensor, with `register_hook`.",
    ),
    E.VIEW_FROM_FUNCTION: (
        "view_modified",
        "A custom Function returned a view, or its own input, and writing to it would bypass backward.\n"
        "Write out of place, or have `forward` return a clone.",
    ),
    E.ONE_OF_SEVERAL_VIEWS: (
        "view_modified",
        "Views from `unbind`, `split`, `chunk` or `for` share a node that a write cannot replace.\n"
        "Compute out of place and `stack` the results, or index the tensor instead.",
    ),
    E.VIEW_FROM_NO_GRAD: (
        "view_modified",
        "This view was made under `no_grad` and is written to outside it.\nDo both inside, or both outside.",
    ),
    E.OTHER_PROTECTED_VIEW: (
        "view_modified",
        "Autograd cannot record a write to this view.\nWrite to a clone.",
    ),
    E.INFERENCE_TENSOR: (
        "inference_tensor",
        "A tensor that was made under `inference_mode` is saved for backward, or written to, outside it.\n"
        "Make it under `no_grad` instead, or clone it outside the block.",
    ),
    E.ANOMALY: (
        "nan_gradient",
        "Anomaly mode met a NaN in this backward pass.\nIts warning shows the line that made the node.",
    ),
    E.ONCE_DIFFERENTIABLE: (
        "once_differentiable",
        "A second derivative went through a Function that is marked as having none.\n"
        "Write its `backward` with differentiable operations, and remove the mark.",
    ),
    E.NO_FORMULA: (
        "no_backward",
        "This operator has no backward.\nGive a custom operator one with `register_autograd`. "
        "For one of torch's, use another operator, or detach its input.",
    ),
    E.OPERATOR_ALIASES: (
        "operator_aliases",
        "A custom operator returns an input, or a view of one, which it may not do.\nReturn a clone.",
    ),
    E.WRITING_OPERATOR: (
        "operator_writes",
        "A custom operator that writes to an argument cannot have a backward.\n"
        "Let it work on a copy, and return that.",
    ),
    E.NO_FAKE: (
        "no_fake",
        "The compiler traces with tensors that have no values, so it cannot run this custom operator.\n"
        "Describe the operator's result with `register_fake`.",
    ),
    E.NUMPY_WHILE_TRACING: (
        "numpy_of_subclass",
        "NumPy cannot read a tensor subclass, such as those that the compiler traces with.\n"
        "In compiled code, call NumPy only inside a custom operator, and not in its backward or its fake.",
    ),
    E.NEGATIVE_STRIDE: (
        "negative_stride",
        "NumPy flips by making a view with a negative stride, which a tensor cannot have.\n"
        "Give torch `array.copy()`.",
    ),
    E.NO_JVP: (
        "no_jvp",
        "Forward mode reached a Function that has only a `backward`.\n"
        "Add a static method `jvp`, and pass what it needs to `ctx.save_for_forward`.",
    ),
    E.NO_VMAP: (
        "no_vmap",
        "`vmap` reached a Function that has no rule for batches.\n"
        "Set `generate_vmap_rule = True` if it uses only torch's operations, "
        "or write a static method `vmap`.",
    ),
    E.VMAP_CONTROL_FLOW: (
        "vmap_control_flow",
        "Under `vmap`, this asks about a tensor's values, which differ from sample to sample.\n"
        "Compute both branches, and choose with `torch.where`.",
    ),
    E.CHECKPOINT_MISMATCH: (
        "checkpoint_mismatch",
        "A checkpointed function did something else when backward ran it again.\n"
        "Pass in what changes as an argument, and change no state in it.",
    ),
    E.REENTRANT_CHECKPOINT: (
        "reentrant_checkpoint",
        "A reentrant checkpoint works only with a plain `backward()`, and only if its result requires grad.\n"
        "Pass `use_reentrant=False`.",
    ),
    E.CHECKPOINT_WITHOUT_NODE: (
        "reentrant_checkpoint",
        "No argument of this reentrant checkpoint requires grad, so no parameter inside it gets a gradient.\n"
        "Pass `use_reentrant=False`.",
    ),
    E.COMPILED_TWICE: (
        "compiled_backward",
        "The backward of compiled code runs once, and has no derivative of its own.\n"
        "Do not compile what needs `create_graph=True` or `retain_graph=True`.",
    ),
    E.DDP_UNUSED: (
        "unused_in_ddp",
        "DDP waits for a gradient for every parameter, and the last step left some without.\n"
        "Use them, freeze them, or pass `find_unused_parameters=True`.",
    ),
    E.DDP_TWICE: (
        "ready_twice_in_ddp",
        "DDP got a parameter's gradient twice in one step. That happens if a reentrant checkpoint shares a "
        "parameter with other code, or if a parameter is used outside the model's `forward`.\n"
        "Pass `use_reentrant=False`, or use the parameter inside `forward` only.",
    ),
    E.SCALER_ORDER: (
        "scaler_order",
        "The scaler's calls are out of order, or no parameter of this optimizer has a gradient.\n"
        "Each step is `scale(loss).backward()`, `unscale_` at most once, `step` and `update`.",
    ),
}
