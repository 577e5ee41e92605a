"""The embedding pipeline."""
