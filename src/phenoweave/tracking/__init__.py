"""MLflow's record of each run. A second process writes it."""
