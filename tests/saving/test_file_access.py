"""A save neither gives nor takes away access. The kernel is the judge of who has it."""

import errno
import fcntl
import functools
import os
import pwd
import random
import shutil
import stat
import struct
import sys
import tempfile
from pathlib import Path

import numpy as np
import pytest

import mapkit as mk
from mapkit._saving import manifest
from mapkit.errors import FailedPreconditionError

pytestmark = pytest.mark.filterwarnings("ignore:.*use of fork:DeprecationWarning")

ACL, DEFAULT_ACL = "system.posix_acl_access", "system.posix_acl_default"
OWNER, MATE, GUEST, TEAM, GUESTS = 5001, 5002, 5003, 5000, 6000
GROUPS = {OWNER: [TEAM], MATE: [TEAM], GUEST: [GUESTS], 5004: [TEAM, MATE], 5005: [MATE, OWNER]}
GROUPS |= {5006: []}
TABLE = mk.lookup.MutableHashTable(mk.int64, mk.int64, 7)


def acl(owner, group, others, mask, users=(), groups=()):
    entries = [(1, owner, -1), (4, group, -1), (16, mask, -1), (32, others, -1)]
    entries += [(2, bits, n) for n, bits in users] + [(8, bits, n) for n, bits in groups]
    entries.sort(key=lambda entry: entry[::2])
    return struct.pack("<I", 2) + b"".join(struct.pack("<HHi", *entry) for entry in entries)


@pytest.fixture
def folder():
    """One that everybody can reach and write, unlike tmp_path."""
    if os.geteuid() != 0 or sys.platform != "linux":
        pytest.skip("needs root on Linux, to act as other users")
    with tempfile.TemporaryDirectory() as name:
        try:
            os.setxattr(name, ACL, acl(7, 7, 7, 7, [(OWNER, 7)]))
            os.chown(name, OWNER, TEAM)
        except OSError:
            pytest.skip("needs ACLs and other users")
        if as_user(GUEST, lambda: os.access(name, os.W_OK)) != 1:
            pytest.skip("other users cannot reach the temporary folder")
        TABLE.save(Path(name, "first"))  # imports what the other users may be unable to read
        os.unlink(Path(name, "first"))
        yield Path(name)


def as_user(user, action, groups=GROUPS):
    """The small number that the action returns in a child process, or 255 if it raises."""
    if (child := os.fork()) == 0:
        status = 255
        try:
            os.setgroups(groups[user])
            os.setgid(user)
            os.setuid(user)
            status = int(action())
        finally:
            os._exit(status)
    return os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])


def rights(path, groups=GROUPS):
    def own():
        return sum(bit for bit in (os.R_OK, os.W_OK, os.X_OK) if os.access(path, bit))

    return {user: as_user(user, own, groups) for user in groups}


def old_file(path, mode, entries=None, owner=OWNER):
    path.unlink(missing_ok=True)
    path.write_bytes(b"old")
    os.chown(path, owner, TEAM)
    os.setxattr(path, ACL, entries or struct.pack("<I", 2))
    if entries is None:
        path.chmod(mode)
    return path


def is_saved_by(user, path, groups=GROUPS):
    """Whichever the answer, everyone's access is as it was."""

    def save():
        try:
            TABLE.save(path)
        except FailedPreconditionError as error:
            assert str(path) in str(error) and "who may use" in str(error)
            return False
        return True

    before = rights(path, groups)
    is_saved = as_user(user, save, groups)
    assert is_saved in (0, 1) and rights(path, groups) == before
    assert mk.load(path)[0] == 7 if is_saved else path.read_bytes() == b"old"
    assert not list(path.parent.glob(".mapkit-*"))
    return is_saved


def refuse(monkeypatch, *names, code=errno.ENOTSUP):
    def fail(*arguments):
        raise OSError(code, os.strerror(code))

    for name in names:
        monkeypatch.setattr(os, name, fail, raising=False)


@pytest.mark.parametrize("owner_groups", [[TEAM], []], ids=["member", "outsider"])
def test_teammates_take_turns(folder, owner_groups):
    path = old_file(folder / "table", 0o660)
    groups = GROUPS | {OWNER: owner_groups}
    assert is_saved_by(MATE, path, groups) and path.stat().st_gid == TEAM
    assert is_saved_by(OWNER, path, groups) and is_saved_by(MATE, path, groups)


def test_an_owner_outside_the_group(folder):
    assert is_saved_by(OWNER, old_file(folder / "table", 0o640), GROUPS | {OWNER: []})


def test_an_acl_is_kept(folder):
    entries = acl(6, 0, 0, 6, [(GUEST, 6)])
    path = old_file(folder / "table", None, entries)
    assert is_saved_by(OWNER, path) and os.getxattr(path, ACL) == entries
    assert is_saved_by(GUEST, path)


def test_a_default_acl_is_for_new_files_only(folder):
    os.setxattr(folder, DEFAULT_ACL, acl(6, 6, 0, 6, [(GUEST, 6)]))
    assert is_saved_by(OWNER, old_file(folder / "table", 0o660))
    TABLE.save(folder / "new")
    assert (rights(folder / "table")[GUEST], rights(folder / "new")[GUEST]) == (0, 6)


@pytest.mark.slow
def test_random_permissions(folder):
    draw, outcomes = random.Random(0), []

    def bits():
        return draw.choice([0, 4, 6, 6, 7, 2])

    for _ in range(40):
        users = [(user, bits()) for user in draw.sample([OWNER, MATE, GUEST], draw.randrange(3))]
        groups = [(group, bits()) for group in draw.sample([TEAM, MATE, GUESTS], draw.randrange(3))]
        entries = acl(bits(), bits(), draw.choice([0, 0, 4]), bits(), users, groups)
        mode = bits() << 6 | bits() << 3 | bits()
        path = old_file(folder / "table", mode, draw.choice([entries, None]))
        members = GROUPS | {user: draw.choice([[TEAM], [GUESTS], []]) for user in (OWNER, MATE)}
        outcomes.append(is_saved_by(draw.choice([OWNER, MATE]), path, members))
    assert len(outcomes) / 2 < sum(outcomes) < len(outcomes)


def test_without_acls_only_what_the_mode_can_say_is_saved(folder, monkeypatch):
    paths = [old_file(folder / f"{n}", mode) for n, mode in enumerate([0o660, 0o666, 0o660, 0o640])]
    refuse(monkeypatch, "getxattr", "setxattr", "removexattr")
    assert not is_saved_by(MATE, paths[0], GROUPS | {OWNER: []})
    assert is_saved_by(GUEST, paths[1])
    monkeypatch.setattr(
        pwd, "getpwuid", lambda n: pwd.struct_passwd(("o", "", n, TEAM, "", "", ""))
    )
    assert is_saved_by(MATE, paths[2]) and not is_saved_by(MATE, paths[3])


@pytest.mark.parametrize("user", [OWNER, MATE])
def test_the_temporary_file_is_never_more_open(folder, monkeypatch, user):
    os.setxattr(folder, DEFAULT_ACL, acl(6, 6, 6, 6, [(GUEST, 6)]))
    path = old_file(folder / "table", 0o660)

    def save_until(step):
        def stop(*arguments, **options):
            os._exit(1)

        monkeypatch.setattr(os, step, stop)
        TABLE.save(path)
        return 0

    drafts = 0
    for step in ("fchown", "getxattr", "removexattr", "setxattr", "fchmod", "fsync"):
        as_user(user, lambda step=step: save_until(step))
        for draft in folder.glob(".mapkit-*"):
            allowed, drafts = rights(path), drafts + 1
            assert not any(bits & ~allowed[each] for each, bits in rights(draft).items())
            draft.unlink()
    assert drafts >= 3


def save_shards(folder, count):
    names = manifest.file_names(os.urandom(4).hex(), count)
    save = functools.partial(TABLE._write, TABLE._state())
    files = {name: manifest.save_shard(save, str(folder / name)) for name in names}
    manifest.Checkpoint(str(folder), files).commit()
    return 0


@pytest.mark.parametrize("count", [1, 2, 3])
def test_the_files_of_a_checkpoint(folder, count):
    save_shards(folder, 2)
    for path in folder.iterdir():
        os.chown(path, OWNER, TEAM)
        path.chmod(0o660)
    before = rights(path)
    assert as_user(MATE, lambda: save_shards(folder, count)) == 0
    assert [rights(path) for path in folder.iterdir()] == [before] * (count + 1)


def test_shards_that_differ_in_access_are_not_mixed(tmp_path):
    def modes():
        return [stat.S_IMODE(path.stat().st_mode) for path in sorted(tmp_path.glob("*-of-*"))]

    shutil.copytree(Path(__file__).parents[1] / "saved/v1/shards", tmp_path, dirs_exist_ok=True)
    for path, mode in zip(sorted(tmp_path.glob("*-of-*")), [0o600, 0o640], strict=True):
        path.chmod(mode)
    save_shards(tmp_path, 2)
    with pytest.raises(FailedPreconditionError, match="another number of shards"):
        save_shards(tmp_path, 1)
    assert modes() == [0o600, 0o640]


def test_a_mount_that_refuses_modes_owners_and_advice(tmp_path, monkeypatch):
    refuse(monkeypatch, "fchmod", "fchown", "posix_fadvise", "getxattr", "setxattr")
    table, path = (
        mk.lookup.MutableHashTable(mk.int64, mk.int8, np.zeros(10**7, np.int8)),
        tmp_path / "t",
    )
    table.save(path)
    mode, table[1] = path.stat().st_mode, np.ones(10**7, np.int8)
    table.save(path)
    assert len(mk.load(path)) == 1 and path.stat().st_mode == mode


@pytest.mark.parametrize("is_silent", [False, True])
def test_a_mode_that_cannot_be_kept(tmp_path, monkeypatch, is_silent):
    path = tmp_path / "table"
    path.write_bytes(b"old")
    path.chmod(0o666)
    refuse(monkeypatch, "fchmod")
    if is_silent:
        monkeypatch.setattr(os, "fchmod", lambda *_: None)
    umask = os.umask(0o022)
    try:
        with pytest.raises(FailedPreconditionError, match="mode 0666"):
            TABLE.save(path)
    finally:
        os.umask(umask)
    assert list(tmp_path.iterdir()) == [path] and path.read_bytes() == b"old"


@pytest.mark.skipif(sys.platform != "linux", reason="needs extended attributes")
def test_an_nfs_acl_is_copied(tmp_path, monkeypatch):
    path, name = tmp_path / "table", "system.nfs4_acl"
    path.touch()
    stored = {(path.stat().st_ino, name): b"entries"}
    monkeypatch.setattr(os, "getxattr", lambda file, key: stored.get((os.stat(file).st_ino, key)))
    monkeypatch.setattr(
        os, "setxattr", lambda file, key, value: stored.update({(os.stat(file).st_ino, key): value})
    )
    TABLE.save(path)
    assert os.getxattr(path, name) == b"entries"


@pytest.mark.parametrize("code", [None, errno.ENOTSUP, errno.EIO])
def test_a_full_sync_where_the_system_has_one(tmp_path, monkeypatch, code):
    def control(descriptor, command):
        calls.append(command)
        if code:
            raise OSError(code, os.strerror(code))

    calls, path = [], tmp_path / "table"
    monkeypatch.setattr(fcntl, "F_FULLFSYNC", 51, raising=False)
    monkeypatch.setattr(fcntl, "fcntl", control)
    monkeypatch.setattr(os, "fsync", lambda descriptor: calls.append("fsync"))
    if code == errno.EIO:
        with pytest.raises(OSError, match="table"):
            TABLE.save(path)
        assert not path.exists()
    else:
        TABLE.save(path)
        assert calls == ([51, "fsync"] if code else [51]) * 2
