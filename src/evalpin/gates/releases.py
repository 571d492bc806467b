"""Release tags, and what the commits since the last one say."""

from typing import NamedTuple

from evalpin.errors import Undecided
from evalpin.pins.suite import Suite

_TAGS = ("v[0-9]*", "[0-9]*.[0-9]*", "release[-_/]*")
_PRE_RELEASE = ("rc", "alpha", "beta", "dev", "pre")
MAJOR_TRAILER = "Evalpin-Change: major"


class Release(NamedTuple):
    tag: str
    commit: str


def _tag_patterns(suite: Suite) -> tuple[str, ...]:
    given = suite.config.get("release", {}).get("tags")
    return (given,) if given else _TAGS


def last_release(suite: Suite, before_head: bool = False) -> Release | None:
    """The newest release tag behind HEAD, or else on another branch. A tag on HEAD may be the release at hand."""
    repository, patterns = suite.project.repository, _tag_patterns(suite)
    head = repository.find("HEAD")

    def tags(*which: str) -> list[Release]:
        form = "--format=%(refname:strip=2) %(*objectname) %(objectname)"
        listing = repository.text("tag", "--list", form, "--sort=-v:refname", *which, "--", *patterns)
        return [
            Release(*words[:2])
            for words in map(str.split, listing.splitlines())
            if not (before_head and words[1] == head)
            and not (patterns is _TAGS and any(mark in words[0].lower() for mark in _PRE_RELEASE))
        ]

    if head and (behind := tags("--merged", head)):
        commits = "".join(f"{release.commit}\n" for release in behind).encode()
        newest = repository.text("rev-list", "--date-order", "-1", "--stdin", stdin=commits)
        return next((release for release in behind if release.commit == newest), behind[0])
    if repository.shallow:
        raise Undecided("the last release cannot be told in this shallow clone", hint=repository.fetch_hint())
    return next(iter(tags("--no-contains", head)), None) if head else None


def flagged_major(suite: Suite) -> str | None:
    """A commit since the last release whose message has the trailer."""
    release, repository = last_release(suite, before_head=True), suite.project.repository
    if not repository.find("HEAD"):
        return None
    pattern = f"--grep=^{MAJOR_TRAILER.replace(' ', ' *')}[[:space:]]*$"
    span = f"{release.commit}..HEAD" if release else "HEAD"
    return repository.text("rev-list", "-1", "-i", "--basic-regexp", pattern, span, "--")[:7] or None
