"""The installed command: ``kedro run``, with no checkout."""

import os
from pathlib import Path


def main() -> None:
    """Run with the packaged configuration."""
    logging = Path(__file__).parent / "conf" / "logging.yml"
    if logging.is_file():
        os.environ.setdefault("KEDRO_LOGGING_CONFIG", str(logging))  # Kedro reads it on import

    from kedro.framework.project import configure_project

    from phenoweave.cli import run

    configure_project("phenoweave")
    run(prog_name="phenoweave")


if __name__ == "__main__":
    main()
