"""The folder of one analysis: its recorded settings, its lineage and its ``results/``."""
