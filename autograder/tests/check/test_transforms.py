"""The checks on second derivatives, forward mode and vmap."""

import copy

import pytest
import torch

from gradschool import check
from gradschool.check.transforms import TRANSFORMS
from lesson_runner import run_cell, verdict_of

ANSWER = """
class Answer(torch.autograd.Function):
    @staticmethod
    def forward(signal, gain, count):
        return count * signal.sin() * gain

    @staticmethod
    def setup_context(ctx, inputs, output):
        signal, gain, ctx.count = inputs
        cosine, mask = signal.detach().cos(), torch.ones_like(signal.detach())
        ctx.save_for_backward(mask, signal, gain, {saved})
        {saved_forward}

    @staticmethod
    {decorator}
    def backward(ctx, g):
        _, signal, gain, saved, *_ = ctx.saved_tensors
        return ctx.count * g * gain * {slope}, ctx.count * g * {sine}, None

    @staticmethod
    def {jvp}:
        signal, gain = ctx.saved_tensors
        a, b = ctx.count * ds * signal.cos() * gain, ctx.count * signal.sin() * dg
        return {tangent}

    @staticmethod
    def {vmap}:
        signal, gain = ({moved} for x, d in zip((signal, gain), in_dims))
        return {batch}
"""
RIGHT = {
    "saved": "None",
    "saved_forward": "ctx.save_for_forward(signal, gain)",
    "decorator": "",
    "slope": "signal.cos()",
    "sine": "signal.sin()",
    "jvp": "jvp(ctx, ds, dg, _)",
    "tangent": "a + b",
    "vmap": "vmap(info, in_dims, signal, gain, count)",
    "moved": "x[None] if d is None else x.movedim(d, 0)",
    "batch": "Answer.apply(signal, gain, count), 0",
}
TEST = """
@check.exercise("wave")
def test(t):
    case = t.composes(Answer, under="{under}", like=lambda x, w, n: n * x.sin() * w)
    case(x=t.floats(4, 2, 3), w=t.floats(4, 2, 3), n=3)
"""
MISTAKES = {
    "double_backward": [
        ({"saved": "cosine", "slope": "saved"}, "saved_intermediate", "`cosine` is saved with no path back"),
        ({"saved": "signal.detach().cos()", "slope": "saved"}, "saved_intermediate", "saved_tensors[3]"),
        ({"saved": "signal[:]", "slope": "saved.cos()"}, "saved_intermediate", "saved_tensors[3]"),
        ({"saved": "cosine, -cosine", "slope": "saved"}, "saved_intermediate", "saved_tensors[4]` are saved"),
        ({"sine": "signal.detach().sin()"}, "wrong_second_derivative", "`gain` is right, but its derivative"),
        ({"slope": "signal.sin()"}, "wrong_first_derivative", "gradient of `signal`"),
        ({"decorator": "@torch.autograd.function.once_differentiable"}, "backward_not_recorded", "marked"),
        ({"saved": "signal.clone()", "slope": "saved.cos()"}, "saved_intermediate", "values of an input"),
        ({"saved": "None); ctx.kept = (cosine", "slope": "ctx.kept"}, "saved_intermediate", "`ctx.kept` is"),
        ({"slope": "signal.detach().cos()"}, "wrong_second_derivative", "There, `detach` takes"),
        ({"decorator": "@torch.no_grad()"}, "backward_not_recorded", "`signal`"),
    ],
    "forward_mode": [
        ({"jvp": "misnamed(ctx, ds, dg, _)"}, "no_jvp", ""),
        ({"jvp": "jvp(ctx, ds, dg)"}, "tangent_slots", "`signal`, `gain` and `count`"),
        ({"tangent": "a, b"}, "tangent_slots", "returned 2"),
        ({"tangent": "None"}, "returned_nothing", "`jvp`"),
        ({"tangent": "(a + b).sum(0)"}, "wrong_shape", "(2, 3)"),
        ({"tangent": "a"}, "tangent_ignored", "`gain`"),
        ({"tangent": "a - b"}, "wrong_tangent", "a tangent for `gain`"),
        ({"tangent": "a + b + a * b"}, "wrong_tangent", "a tangent for `signal` and `gain`"),
        ({"tangent": "a * b"}, "wrong_tangent", "never multiplied together"),
        ({"tangent": "a + b + gain"}, "wrong_tangent", "not multiplied by any tangent"),
        ({"tangent": "a + 2 * b"}, "wrong_tangent", "tangent_w = ["),
        ({"tangent": "a + b + torch.zeros(3)"}, "wrong_device", ""),
        ({"saved_forward": ""}, "not_saved_for_forward", ""),
    ],
    "vmap": [
        ({"vmap": "misnamed(info, in_dims, signal, gain, count)"}, "no_vmap_rule", "generate_vmap_rule"),
        ({"vmap": "vmap(info, in_dims, signal, gain)"}, "no_vmap_rule", "`signal`, `gain` and `count`"),
        ({"moved": "x"}, "batch_dim_assumed", "the batch of `signal`"),
        ({"moved": "x.movedim(d, 0)"}, "unbatched_input", "no batch in `gain`"),
        ({"batch": "Answer.apply(signal, gain, count)"}, "wrong_out_dim", "the pair"),
        ({"batch": "Answer.apply(signal, gain, count), 1"}, "wrong_out_dim", "batch of 4"),
        (
            {"batch": "Answer.apply(signal, gain, count)[None], 0"},
            "wrong_shape",
            "only `None` means no batch",
        ),
        ({"batch": "Answer.apply(signal, gain.flip(0), count), 0"}, "wrong_batch", "in_dims=(0, 0, None)"),
        ({"batch": "Answer.apply(signal, gain, count).detach(), 0"}, "graph_cut", "no graph"),
    ],
}
OLD_SPELLING = """
class Answer(torch.autograd.Function):
    generate_vmap_rule = True

    @staticmethod
    def forward(ctx, x, w, n):
        return n * x.sin() * w
"""


def judge(answer, under):
    namespace = {"torch": torch, "check": check}
    run_cell(answer, namespace)
    return verdict_of(TEST.format(under=under), namespace)


@pytest.mark.parametrize(
    ("broken", "changes", "kind", "words"),
    [(under, *mistake) for under, mistakes in MISTAKES.items() for mistake in mistakes],
)
def test_a_mistake_is_named_and_costs_only_its_own_check(broken, changes, kind, words):
    verdicts = {under: judge(ANSWER.format(**RIGHT | changes), under) for under in TRANSFORMS}
    assert {under: v.kind for under, v in verdicts.items()} == dict.fromkeys(TRANSFORMS, "passed") | {
        broken: kind
    }
    assert words in str(verdicts[broken])


@pytest.mark.parametrize("under", TRANSFORMS)
@pytest.mark.parametrize(
    ("answer", "kind"),
    [
        (ANSWER.format(**RIGHT), "passed"),
        ("def Answer(x, w, n):\n    return x.sin() * w * n", "passed"),
        ("def Answer(x, w, n):\n    return -x.sin() * w * n", "wrong_sign"),
        ("def Answer(x, w, n):\n    raise NotImplementedError()", "not_attempted"),
        ("class Answer:\n    pass", "wrong_type"),
        ("Answer = 3", "wrong_type"),
    ],
)
def test_any_sort_of_answer_is_judged(under, answer, kind):
    assert judge(answer, under).kind == kind


def test_vmap_says_when_a_single_sample_is_wrong_already():
    assert "first sample alone" in judge("def Answer(x, w, n):\n    return x * w", "vmap").detail


@pytest.mark.parametrize(
    ("returned", "kind", "words"),
    [
        ("{'b': -x, 'a': x}", "passed", ""),
        ("{'a': x, 'b': x}", "wrong_sign", "result['b'][0]"),
        ("{'a': x}", "wrong_type", "one with the keys `['a']`"),
        ("x, -x", "wrong_type", "a tuple of 2"),
    ],
)
def test_a_dictionary_of_tensors_is_compared_by_key(returned, kind, words):
    test = """
@check.exercise("both")
def test(t):
    t.function(answer, like=lambda x: {"a": x, "b": -x})(x=t.floats(3))
"""
    namespace = {"check": check}
    run_cell(f"def answer(x):\n    return {returned}", namespace)
    verdict = verdict_of(test, namespace)
    assert verdict.kind == kind
    assert words in str(verdict)


def test_a_deep_copy_of_a_view_counts_as_a_copy_of_its_whole_base():
    base = torch.ones(100)
    usage = check.measure(lambda: copy.deepcopy(base[:2]))
    assert (max(usage.allocations), usage.held_bytes) == (400, 400)


def test_held_bytes_counts_what_the_result_keeps_alive():
    x = torch.ones(100)

    def closure():
        kept = (x + 1).half()[:5]
        return lambda: (x, kept)

    usage = check.measure(closure)
    assert (usage.allocated_bytes, usage.held_bytes) == (600, 200)


@pytest.mark.parametrize(
    ("code", "words"),
    [
        ("(x if x.any() else -x)", "chooses a branch"),
        ("(x + 0 * x.sum().item())", "a Python number"),
        ("(x + 0 * x[x > 0].sum())", "a boolean index"),
        ("torch.as_tensor(x.tolist(), dtype=x.dtype, device=x.device)", "NumPy or to a list"),
    ],
)
def test_vmap_names_the_line_that_it_cannot_batch_and_the_reason(code, words):
    verdict = judge(f"def Answer(x, w, n):\n    return n * {code}.sin() * w", "vmap")
    assert verdict.kind == "not_batchable"
    assert code in verdict.detail
    assert words in verdict.message


def test_vmap_asks_for_setup_context():
    assert judge(OLD_SPELLING, "vmap").kind == "no_setup_context"


def test_an_unknown_transform_is_refused():
    assert "double_backward, forward_mode, vmap" in judge("Answer = torch.sin", "hessian").detail
