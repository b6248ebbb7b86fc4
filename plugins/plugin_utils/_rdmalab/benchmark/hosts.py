"""Ansible's host patterns, and ranges such as gpu[01:08], matched against the inventory."""

from __future__ import annotations

import fnmatch
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from ..errors import RdmalabError
from ..text import listed
from .host_ranges import expand_ranges, split_outside_brackets
from .problems import suggest

_SUBSCRIPT = re.compile(r"(.+)\[(?:(-?[0-9]{1,9})|([0-9]{0,9})[:-]([0-9]{0,9}))\]")


@dataclass(frozen=True)
class Selection:
    hosts: tuple[str, ...]  # Followers of this run, in the pattern's order.
    left_out: tuple[str, ...]  # Also matched, but not followers of this run.


class Inventory:
    """Unlike Ansible, it refuses a name that matches nothing: a misspelt host must not go untested."""

    def __init__(
        self, followers: Sequence[str], groups: Mapping[str, Sequence[str]], racks: Mapping[str, str | None]
    ) -> None:
        self.followers = tuple(followers)
        self.racks = racks
        self._selected = set(followers)
        self._hosts = dict.fromkeys([*groups.get("all", ()), *followers])
        self._groups = {**groups, "all": tuple(self._hosts)}
        self._selections: dict[str, Selection] = {}

    def select(self, pattern: str) -> Selection:
        if pattern not in self._selections:
            matched = self._match_pattern(pattern)
            self._selections[pattern] = Selection(
                tuple(host for host in matched if host in self._selected),
                tuple(host for host in matched if host not in self._selected),
            )
        return self._selections[pattern]

    def _match_pattern(self, pattern: str) -> list[str]:
        terms = [term for part in split_outside_brackets(pattern, ",\n") for term in self._terms(part)]
        if not terms:
            raise RdmalabError(f"{pattern!r} names no host")
        unions = [term for term in terms if term[0] not in "&!"] or ["all"]
        hosts = list(dict.fromkeys(host for term in unions for host in self._match_term(term)))
        for term in terms:
            if term[0] in "&!":
                matched = set(self._match_term(term[1:].strip()))
                hosts = [host for host in hosts if (host in matched) == (term[0] == "&")]
        return hosts

    def _terms(self, part: str) -> list[str]:
        name = part.lstrip("&!")
        # The colons of an IPv6 address or a regular expression separate nothing.
        if name in self._hosts or name.startswith("~"):
            return [part]
        return split_outside_brackets(part, ": ")

    def _match_term(self, term: str) -> Sequence[str]:
        hosts = self._match_name(term)
        if hosts is not None:
            return hosts
        if "[" in term and not term.startswith("~"):
            return self._match_brackets(term)
        raise self._unknown(term)

    def _match_name(self, name: str) -> Sequence[str] | None:
        if name in self._groups:
            return self._groups[name]
        if name in self._hosts:
            return [name]
        if name.startswith("~"):
            return self._match_expression(name[1:])
        if re.search(r"[*?]", name) and not _SUBSCRIPT.fullmatch(name):
            return self._match_expression(fnmatch.translate(name))
        return [host for host in self._hosts if self.racks.get(host) == name] or None

    def _match_expression(self, expression: str) -> list[str] | None:
        try:
            matches = re.compile(expression).match
        except (re.error, OverflowError, RecursionError) as error:
            raise RdmalabError(f"{expression!r} is not a regular expression: {error}") from None
        hosts = [host for group, members in self._groups.items() if matches(group) for host in members]
        return list(dict.fromkeys([*hosts, *filter(matches, self._hosts)])) or None

    def _match_brackets(self, term: str) -> Sequence[str]:
        """Tell a range of names, gpu[1:4], from positions in a group, rack_a[0:3]."""
        by_position = self._match_subscript(term)
        try:
            by_name = self._match_range(term)
        except RdmalabError:
            if by_position:
                return by_position
            raise
        if by_position and by_position != by_name:
            raise RdmalabError(
                f"{term!r} is ambiguous: it could be the hosts {listed(by_name)}, or positions in a group, "
                f"which are {listed(by_position)}. List the hosts"
            )
        return by_name

    def _match_subscript(self, term: str) -> list[str]:
        match = _SUBSCRIPT.fullmatch(term)
        if not match or any(re.match(r"0[0-9]", number or "") for number in match.groups()[1:]):
            return []
        hosts = list(self._match_name(match[1]) or ())
        if match[2]:
            return [hosts[int(match[2])]] if -len(hosts) <= int(match[2]) < len(hosts) else []
        return hosts[int(match[3] or 0) : int(match[4]) + 1 if match[4] else None]

    def _match_range(self, term: str) -> list[str]:
        hosts: list[str] = []
        for name in expand_ranges(term):
            matched = self._match_name(name)
            if matched is None:
                raise self._unknown(name, f" (from {term!r})")
            hosts += matched
        return hosts

    def _unknown(self, name: str, source: str = "") -> RdmalabError:
        hint = suggest(name, [*self._groups, *self._hosts], "groups and hosts")
        return RdmalabError(f"no host or group in the inventory matches {name!r}{source}: {hint}")
