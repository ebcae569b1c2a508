"""What a check raises when an answer is wrong."""

from gradschool.diagnosis.kinds import KINDS
from gradschool.diagnosis.torch_errors import TorchError
from gradschool.diagnosis.wording import INPUTS_HEADING
from gradschool.show.pictures import Picture

# What a comparison finds when the numbers are finite and wrong, whatever the pattern.
WRONG_NUMBERS = (
    "wrong_values",
    "wrong_sign",
    "wrong_places",
    "constant_factor",
    "constant_offset",
    "all_zero",
    "extra_factor",
    "missing_factor",
    "extra_term",
    "missing_term",
    "input_returned",
    "wrong_entries",
    "imprecise",
)
# The kinds that describe a symptom. Every other kind names its cause already.
SYMPTOMS = (
    *WRONG_NUMBERS,
    "nan",
    "raised",
    "wrong_shape",
    "wrong_gradient",
    "term_without_upstream",
    "not_linear",
    "not_zero",
    "gradient_is_none",
    "input_modified",
    "wrong_first_derivative",
    "wrong_second_derivative",
    "wrong_tangent",
    "wrong_batch",
)


class Failure(Exception):
    """The first thing found wrong. `message` holds no values, so it is safe to show for a hidden test."""

    def __init__(
        self,
        kind: str,
        detail: str = "",
        *,
        message: str = "",
        picture: Picture | None = None,
        torch_error: TorchError | None = None,
        taught: str = "",
    ):
        super().__init__(detail)
        self.kind, self.detail, self.picture, self.torch_error = kind, detail, picture, torch_error
        self.message = message or KINDS[kind].message
        self.taught = taught or (KINDS[kind].taught if kind in KINDS else "")

    def add_evidence(self, lines: str) -> None:
        """Before the list of inputs, which is there to be looked up."""
        first, heading, inputs = self.detail.partition(INPUTS_HEADING)
        self.detail = f"{first.rstrip()}\n{lines}\n{heading}{inputs}".strip()
