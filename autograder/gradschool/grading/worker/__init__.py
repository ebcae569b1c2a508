"""The process in which student code runs. It never holds a solution, or a second student's work."""
