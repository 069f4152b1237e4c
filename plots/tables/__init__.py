"""The tables and numbers of a figure file."""
