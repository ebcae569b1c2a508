"""The ways an answer can be wrong. The class report reads these, so they need no torch."""

from typing import NamedTuple


class Kind(NamedTuple):
    message: str
    # Empty where the best place to look is the exercise's own section.
    taught: str = ""


_RULES = "01_graph#How the checks work"
_CHAIN_RULE = "01_graph#A vector times the Jacobian"
_SLOTS = "03_functions#One gradient per argument"
_OUTPUTS = "03_functions#Several outputs"
_VERSIONS = "05_versions#The version counter"
_INTERMEDIATES = "08_higher_order#Saved intermediates"
_FORWARD_MODE = "08_higher_order#Forward mode"
_VMAP = "08_higher_order#Batching with vmap"
_VMAP_RULE = "08_higher_order#A rule of your own"

KINDS = {
    "not_attempted": Kind("not attempted yet."),
    "returned_nothing": Kind("it returned nothing.", _RULES),
    "raised": Kind("it raised an error."),
    "interrupted": Kind("it was interrupted before it finished."),
    "wrong_type": Kind("the result has the wrong type."),
    "wrong_shape": Kind("the result has the wrong shape."),
    "wrong_dtype": Kind("the result has the wrong dtype.", _RULES),
    "wrong_device": Kind("it does not stay on its input's device.", _RULES),
    "input_modified": Kind("it changed its input.", _RULES),
    "used_autograd": Kind("it calls autograd, which this exercise does not allow."),
    "forbidden_operation": Kind("it uses an operation that the exercise does not allow."),
    "nan": Kind("some numbers are NaN or infinite."),
    "swapped": Kind("the right results, in the wrong order."),
    "wrong_places": Kind("the right numbers, in the wrong places."),
    "wrong_sign": Kind("the right numbers, with the wrong sign."),
    "constant_factor": Kind("every number is wrong by the same factor."),
    "constant_offset": Kind("every number is wrong by the same amount."),
    "extra_factor": Kind("one of the inputs is a factor once too often."),
    "missing_factor": Kind("one of the inputs is missing as a factor."),
    "extra_term": Kind("one of the inputs is added once too often."),
    "missing_term": Kind("one of the inputs is missing from the sum."),
    "input_returned": Kind("the numbers are those of an input, unchanged."),
    "wrong_entries": Kind("the numbers are wrong only in some places."),
    "imprecise": Kind("the numbers are close to the expected ones, but not close enough."),
    "all_zero": Kind("every number is zero."),
    "wrong_values": Kind("some numbers are wrong."),
    "wrong_gradient": Kind("the result is right, but its gradient is not."),
    "wrong_prediction": Kind("PyTorch does something else."),
    "not_accumulated": Kind(
        "an entry was used more than once, and its gradients were not added up.",
        "02_indexing#Repeated indices add",
    ),
    "upstream_ignored": Kind("the upstream gradient is ignored.", _CHAIN_RULE),
    "term_without_upstream": Kind("part of it is not multiplied by the upstream gradient.", _CHAIN_RULE),
    "forward_applied": Kind("it applies the forward operation to the gradient, which must go the other way."),
    "not_zero": Kind("entries that get no gradient must be 0, but yours hold other values there."),
    "not_linear": Kind("the result is not proportional to the upstream gradient.", _CHAIN_RULE),
    "graph_cut": Kind("the graph is cut, so a gradient is lost.", "01_graph#Cutting the graph by accident"),
    "freed_graph": Kind("it runs backward through a graph that was freed.", "01_graph#A graph is used once"),
    "leaf_modified": Kind(
        "it writes into a leaf while autograd is recording.", "01_graph#Leaving the graph on purpose"
    ),
    "saved_modified": Kind("it overwrites a tensor that backward still needs.", _VERSIONS),
    "view_modified": Kind(
        "it uses a protected view together with an in-place write.", "05_versions#Leaves and protected views"
    ),
    "error_silenced": Kind(
        "the error message is gone, but the bug is not.", "05_versions#Fixes that only silence the error"
    ),
    "missing_slot": Kind("`backward` returns too few gradients.", _SLOTS),
    "extra_slot": Kind("`backward` returns more gradients than `forward` has arguments.", _SLOTS),
    "gradient_for_non_tensor": Kind("an argument that is not a tensor gets a gradient.", _SLOTS),
    "gradient_is_none": Kind("`backward` returns `None` for an input that needs a gradient.", _SLOTS),
    "wasted_gradient": Kind("it computes a gradient that is not needed."),
    "incoming_arity": Kind("`backward` takes the wrong number of gradients.", _OUTPUTS),
    "not_marked_constant": Kind(
        "an output that has no gradient is not marked as non-differentiable.", _OUTPUTS
    ),
    "gradient_summed": Kind(
        "a gradient is not summed to its input's shape, and autograd sums it with no error.",
        "03_functions#Broadcasting",
    ),
    "padded_shape": Kind("a gradient has the padded shape.", "04_padding#A gradient has its input's shape"),
    "tensor_on_ctx": Kind("a tensor is kept as an attribute of `ctx`.", "03_functions#Saving for backward"),
    "upstream_modified": Kind(
        "`backward` changes its upstream gradient in place.", "03_functions#Checking a Function"
    ),
    "step_not_undone": Kind("the gradient is passed on unchanged, as if the step were not there."),
    "other_dimension": Kind("it works along the wrong dimension."),
    "mask_complement": Kind("the gradient goes to the entries that were replaced, and not to the others."),
    "overwritten_not_zeroed": Kind("an entry that was overwritten keeps its gradient."),
    "copy_dropped": Kind("an entry that was read a second time does not get that second gradient."),
    "ends_swapped": Kind("the widths of the two ends are swapped."),
    "border_copies_dropped": Kind("the border's gradients are dropped, though the border holds copies."),
    "wrong_pad_mode": Kind("the border's gradients go where another padding mode would send them."),
    "border_reversed": Kind("the border's gradients go to the right entries, but in reverse order."),
    "write_without_effect": Kind("a write no longer reaches the result.", "02_indexing#Views and copies"),
    "step_hidden": Kind(
        "it hides a step from autograd, so the gradient can be wrong with no error.",
        "05_versions#Fixes that only silence the error",
    ),
    "over_budget": Kind("it makes more copies than the budget allows."),
    "wrong_first_derivative": Kind("the first derivative is already wrong."),
    "wrong_second_derivative": Kind("the first derivative is right, but the second is not."),
    "saved_intermediate": Kind("a tensor is saved with no path back to the inputs.", _INTERMEDIATES),
    "backward_not_recorded": Kind(
        "autograd has no record of what `backward` did.",
        "08_higher_order#A backward that autograd cannot see",
    ),
    "no_jvp": Kind("it has no `jvp`, so forward mode cannot go through it.", _FORWARD_MODE),
    "tangent_slots": Kind(
        "`jvp` must take a tangent per argument, and return one per output.", _FORWARD_MODE
    ),
    "not_saved_for_forward": Kind("`jvp` finds no saved tensors.", _FORWARD_MODE),
    "tangent_ignored": Kind("in forward mode, a tangent is ignored.", _FORWARD_MODE),
    "wrong_tangent": Kind("in forward mode, the tangent is wrong.", _FORWARD_MODE),
    "no_setup_context": Kind("`vmap` needs a `setup_context`.", "03_functions#Forward without ctx"),
    "no_vmap_rule": Kind("it has no rule for `vmap`.", _VMAP),
    "not_batchable": Kind("it works on one sample, but does something that `vmap` cannot batch.", _VMAP),
    "wrong_batch": Kind("under `vmap`, it does not give what a loop over the samples gives."),
    "batch_dim_assumed": Kind("under `vmap`, it assumes that the batch is in dimension 0.", _VMAP_RULE),
    "unbatched_input": Kind("under `vmap`, it assumes that every input has a batch.", _VMAP_RULE),
    "wrong_out_dim": Kind("the `vmap` rule gives the wrong dimension for its output's batch.", _VMAP_RULE),
}
