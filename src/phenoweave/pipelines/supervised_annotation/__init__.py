"""The supervised annotation pipeline."""
