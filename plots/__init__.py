"""Figures and reports from hetbench's result files. `plots.cli.main` is the entry point."""
