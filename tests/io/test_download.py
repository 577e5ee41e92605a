import hashlib
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

from phenoweave.errors import InputError
from phenoweave.io.download import localise

CONTENT = b"barcode,predicted.id\nAAAC-1,Astrocytes\n"
MD5 = hashlib.md5(CONTENT).hexdigest()


@pytest.fixture
def served(tmp_path, monkeypatch):
    """A folder, its address on a loopback server, and an empty cache."""
    folder = tmp_path / "served"
    folder.mkdir()
    monkeypatch.setattr("pooch.os_cache", lambda name: tmp_path / "cache")
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    handler = partial(SimpleHTTPRequestHandler, directory=folder)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield folder, f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


def test_a_file_is_downloaded_once_under_its_own_name(served, capsys):
    folder, address = served
    (folder / "my cells.csv").write_bytes(CONTENT)
    location = f"{address}/my%20cells.csv#md5={MD5}&size={len(CONTENT)}"
    path = Path(localise(location))
    assert (path.name, path.read_bytes()) == ("my cells.csv", CONTENT)
    assert "100%" in capsys.readouterr().err
    (folder / "my cells.csv").unlink()
    assert localise(location) == str(path)


@pytest.mark.parametrize("check", [f"md5={MD5}", f"size={len(CONTENT)}"])
def test_a_damaged_copy_is_replaced_and_a_wrong_download_never_kept(served, tmp_path, check):
    folder, address = served
    (folder / "cells.csv").write_bytes(CONTENT[:-1])
    with pytest.raises(InputError, match="give its path"):
        localise(f"{address}/cells.csv#{check}")
    assert not any(path.is_file() for path in (tmp_path / "cache").rglob("*"))
    (folder / "cells.csv").write_bytes(CONTENT)
    Path(localise(f"{address}/cells.csv#{check}")).write_bytes(b"damaged")
    assert Path(localise(f"{address}/cells.csv#{check}")).read_bytes() == CONTENT


@pytest.mark.parametrize(("ending", "message"), [("", "404"), ("#sha=1", "not understood")])
def test_a_wrong_address_is_the_users_to_mend(served, ending, message):
    with pytest.raises(InputError, match=message):
        localise(f"{served[1]}/absent.h5{ending}")


def test_a_path_is_left_alone():
    assert localise("data/#1.h5") == "data/#1.h5"
