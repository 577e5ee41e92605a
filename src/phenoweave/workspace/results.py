"""``results/``: the newest deliverables under fixed names, replaced as a whole."""

import shutil
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ValidationError

from phenoweave import __version__
from phenoweave.workspace.lineage import sha256

MANIFEST = "manifest.json"


class Listed(BaseModel):
    """One file of ``results/``, and the catalog version that it came from."""

    dataset: str
    version: str
    bytes: int
    sha256: str


class Manifest(BaseModel):
    """What ``results/`` holds, and the run that last changed it."""

    phenoweave: str = __version__
    run: str = ""
    simulated: bool = False
    settings: dict[str, Any] = {}
    inputs: dict[str, str] = {}
    files: dict[str, Listed] = {}


@dataclass(frozen=True)
class Delivery:
    """A dataset version, and the folder that holds its files. ``moved`` ones leave the catalog."""

    version: str
    folder: Path
    moved: bool = False


class Results:
    """The folder is built beside the old one and then renamed, so it is never half new."""

    def __init__(self, workspace: Path) -> None:
        self.folder = workspace / "results"
        self._next = workspace / ".results-next"
        self._previous = workspace / ".results-previous"

    def recover(self) -> None:
        """Tidy up after a run that was killed while publishing."""
        if self._previous.exists() and not self.folder.exists():
            self._previous.rename(self.folder)
        for leftover in (self._next, self._previous):
            shutil.rmtree(leftover, ignore_errors=True)

    def manifest(self) -> Manifest:
        """The current manifest. Without one, all files in the folder count as the user's."""
        try:
            return Manifest.model_validate_json((self.folder / MANIFEST).read_bytes())
        except (FileNotFoundError, ValidationError):
            return Manifest()

    def publish(self, deliveries: Mapping[str, Delivery], manifest: Manifest) -> None:
        """Replace the folder. Of two deliveries with the same file name, the later wins."""
        present = _files(self.folder)
        before = self.manifest()
        ours = {
            name: listed
            for name, listed in before.files.items()
            if name in present and sha256(present[name]) == listed.sha256
        }
        files: dict[str, Listed] = {}
        try:
            self._next.mkdir()
            for dataset, delivery in deliveries.items():
                files |= self._stage(dataset, delivery, ours)
            # Files that the user added or edited stay; one under a name of ours gives that up.
            taken = {MANIFEST, *files, *before.files}
            for name in present.keys() - ours.keys() - ({MANIFEST} if before.run else set()):
                path = Path(name)
                kept = (
                    path.with_stem(f"{path.stem}.edited-{manifest.run}") if name in taken else path
                )
                _link(present[name], self._next / kept)
            listing = manifest.model_copy(update={"files": dict(sorted(files.items()))})
            (self._next / MANIFEST).write_text(listing.model_dump_json(indent=1), encoding="utf-8")
            if self.folder.exists():
                self.folder.rename(self._previous)
            self._next.rename(self.folder)
        finally:
            self.recover()
        for delivery in deliveries.values():
            if delivery.moved:
                shutil.rmtree(delivery.folder, ignore_errors=True)

    def _stage(
        self, dataset: str, delivery: Delivery, ours: dict[str, Listed]
    ) -> dict[str, Listed]:
        origin = (dataset, delivery.version)
        staged = {name: old for name, old in ours.items() if (old.dataset, old.version) == origin}
        for name in staged:
            _link(self.folder / name, self._next / name)
        for name, path in _files(delivery.folder).items():
            if name not in staged and path.suffix != ".state":
                # A copy, so that editing a result cannot change the catalog's version.
                (_link if delivery.moved else _copy)(path, self._next / name)
                size = path.stat().st_size
                staged[name] = Listed(
                    dataset=dataset, version=delivery.version, bytes=size, sha256=sha256(path)
                )
        return staged


def _files(folder: Path) -> dict[str, Path]:
    paths = sorted(path for path in folder.rglob("*") if path.is_symlink() or path.is_file())
    return {path.relative_to(folder).as_posix(): path for path in paths}


def _copy(source: Path, target: Path) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    target.unlink(missing_ok=True)
    shutil.copy2(source, target, follow_symlinks=False)


def _link(source: Path, target: Path) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    try:
        target.hardlink_to(source)
    except OSError:  # the name is taken, or the file system has no hard links
        _copy(source, target)
