from xml.etree import ElementTree

import pytest
import torch

from gradschool.show.loss_scale import scaled_gradients

GRADIENTS = torch.tensor([0, 1e-30, -1e-9, 1e-6, -1.0, 1e20])


@pytest.mark.parametrize(("power", "counts"), [(0, (2, 2, 1)), (10, (1, 3, 1)), (16, (1, 2, 2))])
def test_the_counts_are_those_of_float16_and_leave_out_true_zeros(power, counts):
    assert "become 0: {}; fit in float16: {}; become inf: {}.".format(*counts) in (
        scaled_gradients(GRADIENTS, power).alt
    )


def test_the_picture_keeps_its_size_as_the_slider_moves():
    roots = [ElementTree.fromstring(scaled_gradients(GRADIENTS, power).svg) for power in (0, 20, 40)]
    assert len({root.get("viewBox") for root in roots}) == 1
