import gzip
import tarfile

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from rochelobe.schemas.archives import Member, unpack, walk
from rochelobe.schemas.errors import UnreadableError
from tests.support.archives import tarball

NOISE = np.random.default_rng(0).bytes(5000)


def outcomes(members):
    found = {}
    for member in members:
        try:
            found[member.name.rpartition("/")[2]] = member.read()
        except UnreadableError as error:
            found[member.name.rpartition("/")[2]] = str(error)
    return found


def test_folders_gzip_under_any_name_and_tarballs_at_any_depth(tmp_path):
    (tmp_path / "night").mkdir()
    (tmp_path / "night/a.fits").write_bytes(gzip.compress(b"first ") + gzip.compress(b"second"))  # equally long
    (tmp_path / "night/loop").symlink_to(tmp_path)
    (tmp_path / ".hidden").write_bytes(b"")
    (tmp_path / "z.TGZ").write_bytes(tarball({"./x/y/b.gz": gzip.compress(b"b"), "x/._b.gz": b"", "../c": b"c"}))
    found = outcomes(walk([tmp_path, tmp_path / "absent"]))
    assert found == {"a.fits": b"first second", "b.gz": b"b", "c": b"c", "absent": "No such file or directory"}


@pytest.mark.parametrize(("compressed", "cut"), [(True, 1_500_000), (True, -4), (False, 8000), (False, 5700)])
def test_a_cut_tarball_gives_its_whole_members_and_says_so(compressed, cut):
    whole = tarball({"a": NOISE, "b": np.random.default_rng(0).bytes(2_000_000)}, compressed)
    found = outcomes(unpack(Member("t.tar", whole[:cut])))
    assert found["a"] == NOISE
    assert "truncated" in found["t.tar"]


def test_a_tarball_without_closing_zeros_is_whole():
    assert outcomes(unpack(Member("t.tar", tarball({"a": NOISE}, False)[: 512 + 5120]))) == {"a": NOISE}


@pytest.mark.parametrize("name", ["a", ".hidden"])
def test_a_size_beyond_the_end_is_not_waited_for(name):
    header = tarfile.TarInfo(name)
    header.size = 2**60
    assert "truncated" in outcomes(unpack(Member("t.tar", header.tobuf(tarfile.GNU_FORMAT) + bytes(1024))))["t.tar"]


def test_bombs_are_refused():
    zeros = gzip.compress(bytes(8 << 20), 1) * 100
    assert "times its size" in outcomes([Member("a.gz", zeros)])["a.gz"]
    header = tarfile.TarInfo("zeros")
    header.size = 800 << 20
    assert "times its size" in outcomes(unpack(Member("t.tgz", gzip.compress(header.tobuf()) + zeros)))["t.tgz"]
    header.type = tarfile.XHDTYPE
    assert "times its size" in outcomes(unpack(Member("t.tgz", gzip.compress(header.tobuf()) + zeros)))["t.tgz"]


@given(st.booleans(), st.integers(0, 12000), st.binary(min_size=1, max_size=8))
def test_a_garbled_tarball_never_loses_a_member_silently(compressed, at, replacement):
    garbled = bytearray(tarball({"a": NOISE, "b": NOISE[::-1]}, compressed))
    at %= len(garbled)
    garbled[at : at + len(replacement)] = replacement
    found = outcomes(unpack(Member("t.tar", bytes(garbled))))
    assert "t.tar" in found or found.keys() == {"a", "b"}
