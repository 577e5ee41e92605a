"""Plotting functions: tables in, a Matplotlib figure out."""
