"""Pictures and widgets for the lessons."""

from gradschool.show.cameras import two_cameras
from gradschool.show.compiled import compiled_graphs
from gradschool.show.errors import compiler_error, error, warned
from gradschool.show.explorers import routes, vector_jacobian
from gradschool.show.graphs import graph
from gradschool.show.grids import Grid, grids, tensors
from gradschool.show.images import images
from gradschool.show.loss_scale import loss_scale_explorer
from gradschool.show.padding import pad_explorer
from gradschool.show.passes import backward_stepper
from gradschool.show.pictures import Picture
from gradschool.show.plots import lines
from gradschool.show.progress import progress
from gradschool.show.recurrences import gradient_path
from gradschool.show.saves import saves
from gradschool.show.slots import slots
from gradschool.show.versions import version_stepper
from gradschool.show.widgets import explore

__all__ = [
    "Grid",
    "Picture",
    "backward_stepper",
    "compiled_graphs",
    "compiler_error",
    "error",
    "explore",
    "gradient_path",
    "graph",
    "grids",
    "images",
    "lines",
    "loss_scale_explorer",
    "pad_explorer",
    "progress",
    "routes",
    "saves",
    "slots",
    "tensors",
    "two_cameras",
    "vector_jacobian",
    "version_stepper",
    "warned",
]
