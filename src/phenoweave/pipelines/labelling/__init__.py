"""The labelling pipeline."""
