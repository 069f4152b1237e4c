"""The Python side of `reproduce`, and the archives that `pack` makes."""
