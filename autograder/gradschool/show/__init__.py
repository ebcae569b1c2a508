"""Pictures and widgets for the lessons."""

from gradschool.show.errors import error, warned
from gradschool.show.explorers import routes, vector_jacobian
from gradschool.show.graphs import graph
from gradschool.show.grids import Grid, grids, tensors
from gradschool.show.pictures import Picture
from gradschool.show.plots import lines
from gradschool.show.widgets import explore

__all__ = [
    "Grid",
    "Picture",
    "error",
    "explore",
    "graph",
    "grids",
    "lines",
    "routes",
    "tensors",
    "vector_jacobian",
    "warned",
]
