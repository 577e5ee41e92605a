"""Files that appear whole or not at all."""

import errno
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from uuid import uuid4

from phenoweave.errors import InputError

_MENDABLE = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EACCES, errno.EROFS, errno.EISDIR)


@contextmanager
def atomic(path: str | Path) -> Iterator[Path]:
    """Yield a hidden path beside ``path``, which replaces it once the block has ended well.

    The hidden path has the same suffix, for writers that choose their format by it.
    """
    path = Path(path).expanduser()
    draft = path.with_name(f".partial-{uuid4().hex[:8]}-{path.name}")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        yield draft
        with draft.open("rb+") as written:
            os.fsync(written.fileno())
        draft.replace(path)
    except OSError as error:
        if error.errno not in _MENDABLE:
            raise
        raise InputError(
            f"{path} could not be written: {os.strerror(error.errno)}. Make room there, or choose "
            "another folder. Earlier files are unchanged."
        ) from error
    finally:
        draft.unlink(missing_ok=True)
