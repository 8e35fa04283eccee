"""Reads a file's owner, mode and ACLs, and gives a new file the same access.

Only root can give a file away, so a file that replaces a teammate's belongs to whoever saved it.
Where the mode alone would then change someone's access, entries in a POSIX ACL make up for it.
"""

import errno
import functools
import operator
import os
import pwd
import stat
import struct
import sys
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass

_ACL, _NFS_ACL = "system.posix_acl_access", "system.nfs4_acl"
# Linux's encoding, from posix_acl_xattr.h: a version, then a tag, permissions and id per entry.
_VERSION, _ENTRY, _NO_ID = struct.pack("<I", 2), struct.Struct("<HHI"), 2**32 - 1
_NAMED_USER, _NAMED_GROUP = 2, 8
_OWNER, _GROUP, _MASK, _OTHERS = ((tag, _NO_ID) for tag in (1, 4, 16, 32))

_Entries = dict[tuple[int, int], int]  # the bits rwx, by tag and id


@dataclass(frozen=True)
class Access:
    owner: int
    group: int
    mode: int
    acl: bytes | None = None
    nfs_acl: bytes | None = None  # copied, but not interpreted

    @classmethod
    def of(cls, file: str | int) -> "Access":
        status = os.stat(file)
        acls = _attribute(file, _ACL), _attribute(file, _NFS_ACL)
        return cls(status.st_uid, status.st_gid, stat.S_IMODE(status.st_mode), *acls)

    def give_to(self, descriptor: int) -> None:
        """Apply this access to an open file that we own, or raise OSError."""
        for owner in (self.owner, -1):
            with suppress(OSError):
                os.fchown(descriptor, owner, self.group)
                break
        found = Access.of(descriptor)
        wanted = self._adapt_to(found.owner, found.group)
        # Only what differs is set, since some mounts refuse every change. The ACL goes first, or
        # the mode would switch on the entries that the file inherited from its folder.
        if found.acl != wanted.acl:
            _set_attribute(descriptor, _ACL, wanted.acl)
        if Access.of(descriptor).mode != wanted.mode:
            os.fchmod(descriptor, wanted.mode)
        if _attribute(descriptor, _NFS_ACL) != wanted.nfs_acl:
            _set_attribute(descriptor, _NFS_ACL, wanted.nfs_acl)
        if Access.of(descriptor) != wanted:
            raise OSError(errno.EPERM, "the file system ignores changes of permissions")

    def _adapt_to(self, owner: int, group: int) -> "Access":
        """The mode and ACL that grant the same access on a file with another owner or group."""
        if (owner, group) == (self.owner, self.group):
            return self
        entries = self._entries()
        owner_had = entries[_OWNER]
        if owner != self.owner:
            entries[_OWNER] = _permissions_of(
                entries, self.group, owner, [os.getegid(), *os.getgroups()]
            )
            entries.pop((_NAMED_USER, owner), None)
            if not entries[_OWNER] & (os.R_OK | os.W_OK):
                raise OSError(errno.EACCES, "you may neither read nor write it")
        if group != self.group:
            self._move_group(entries, group)
        if owner != self.owner:
            entries.pop((_NAMED_USER, self.owner), None)
            if self.owner != 0 and _possible_permissions(entries, group, self.owner) != {owner_had}:
                entries[_NAMED_USER, self.owner] = owner_had
        acl = None
        if len(entries) > 3:
            entries[_MASK] = _union(bits for key, bits in entries.items() if key != _OWNER)
            acl = _VERSION + b"".join(_ENTRY.pack(t, entries[t, n], n) for t, n in sorted(entries))
        mode = entries[_OWNER] << 6 | entries.get(_MASK, entries[_GROUP]) << 3 | entries[_OTHERS]
        return Access(owner, group, mode, acl, self.nfs_acl)

    def _entries(self) -> _Entries:
        """The effective permissions of each ACL entry, with the mask already applied."""
        mask = self.mode >> 3 & 7
        entries = {_GROUP: mask}
        if self.acl and mask:  # Linux ignores an ACL whose mask is empty
            listed = _ENTRY.iter_unpack(self.acl[len(_VERSION) :])
            entries = {(tag, n): bits & mask for tag, bits, n in listed if (tag, n) != _MASK}
        return entries | {_OWNER: self.mode >> 6 & 7, _OTHERS: self.mode & 7}

    def _move_group(self, entries: _Entries, group: int) -> None:
        """Change the file's group, keeping the permissions of both groups' members."""
        if set(_group_permissions(entries)) == {entries[_OTHERS]}:
            return
        old_group = _NAMED_GROUP, self.group
        entries[old_group] = entries.get(old_group, 0) | entries[_GROUP]
        if (_NAMED_GROUP, group) in entries:
            entries[_GROUP] = entries.pop((_NAMED_GROUP, group))
        elif any(entries[_OTHERS] & ~bits for bits in _group_permissions(entries)):
            # A group has fewer rights than others do, and its members who are also in the new group
            # would gain access.
            raise OSError(errno.EPERM, "you are not in its group, and it shuts a group out")
        else:
            entries[_GROUP] = entries[_OTHERS]


def _group_permissions(entries: _Entries) -> list[int]:
    return [bits for key, bits in entries.items() if key == _GROUP or key[0] == _NAMED_GROUP]


def _permissions_of(entries: _Entries, file_group: int, user: int, groups: list[int]) -> int:
    """The permissions of a user who is in these groups, and does not own the file."""
    if (_NAMED_USER, user) in entries:
        return entries[_NAMED_USER, user]
    keys = [(_NAMED_GROUP, each) for each in groups]
    if file_group in groups:
        keys.append(_GROUP)
    return _union([entries[key] for key in keys if key in entries] or [entries[_OTHERS]])


def _possible_permissions(entries: _Entries, file_group: int, user: int) -> set[int]:
    """The permissions that a user might end up with. An unknown user could be in any group."""
    try:
        account = pwd.getpwuid(user)
    except KeyError:
        return {*_group_permissions(entries), entries[_OTHERS]}
    return {
        _permissions_of(entries, file_group, user, os.getgrouplist(account.pw_name, account.pw_gid))
    }


def _union(permissions: Iterable[int]) -> int:
    return functools.reduce(operator.or_, permissions)


def _attribute(file: str | int, name: str) -> bytes | None:
    if sys.platform == "linux":
        try:
            return os.getxattr(file, name)
        except OSError as error:
            if error.errno not in (errno.ENODATA, errno.ENOTSUP, errno.ENOSYS):
                raise
    return None


def _set_attribute(descriptor: int, name: str, value: bytes | None) -> None:
    if sys.platform != "linux":
        raise OSError(errno.ENOTSUP, "that takes an ACL, which mapkit can set only on Linux")
    if value is None:
        os.removexattr(descriptor, name)
    else:
        os.setxattr(descriptor, name, value)
