"""Scores notebooks, and plugs into nbgrader."""
