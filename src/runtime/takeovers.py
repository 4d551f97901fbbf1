"""Which job may write to a run.

No store can tell a dead job from a live one, so the job that opened the run last has it. A write that an earlier job
has begun cannot be called back either. So a job that takes over from one that never ended keeps a copy of its files
in a folder that no earlier job writes to, and readers prefer that copy.
"""

import secrets
from collections.abc import Mapping
from posixpath import dirname
from typing import TYPE_CHECKING

from .errors import HardmodeError

if TYPE_CHECKING:
    from mlflow import MlflowClient

WRITER_TAG = "hardmode.writer"
_STATUS_TAGS, _REPLACED_TAGS = "hardmode.job.", "hardmode.replaced."  # each goes on with a job's id
_RUNNING = "RUNNING"


class TakenOver(HardmodeError):
    pass


def _by_job(tags: Mapping[str, str], prefix: str) -> dict[str, str]:
    return {key.removeprefix(prefix): value for key, value in tags.items() if key.startswith(prefix)}


def takeover_folders(client: MlflowClient, run_id: str) -> list[str]:
    """The folders of a run's take-overs, the latest first."""
    count = len(_by_job(client.get_run(run_id).data.tags, _REPLACED_TAGS))
    return [_folder(number) for number in range(count, 0, -1)]


def _folder(number: int) -> str:
    return f"takeovers/{number}/" if number else ""


def protected_path(client: MlflowClient, run_id: str, path: str) -> str:
    """Where an artifact is safe from replaced jobs: in the latest take-over that has it, or else at `path`."""
    for copy in (folder + path for folder in takeover_folders(client, run_id)):
        if any(entry.path == copy for entry in client.list_artifacts(run_id, dirname(copy))):
            return copy
    return path


class Claim:
    """One job's hold on a run. Making one ends all earlier ones."""

    def __init__(self, client: MlflowClient, run_id: str) -> None:
        self._client, self._run_id, self.job = client, run_id, secrets.token_hex(8)
        before = client.get_run(run_id)
        client.set_tag(run_id, _STATUS_TAGS + self.job, _RUNNING)
        client.set_tag(run_id, WRITER_TAG, self.job)
        tags = self._tags()  # read after the claim, so that it shows every job that may still pass `require_own`
        unended = {job for job, status in _by_job(tags, _STATUS_TAGS).items() if status == _RUNNING} - {self.job}
        if before.info.status == _RUNNING and WRITER_TAG in before.data.tags:  # older releases keep no status tag
            unended.add(before.data.tags[WRITER_TAG])
        replaced = _by_job(tags, _REPLACED_TAGS).keys()
        for job in unended - replaced:
            client.set_tag(run_id, _REPLACED_TAGS + job, self.job)
        self.folder = _folder(len(unended | replaced))  # empty while every earlier job has ended
        if before.info.status != _RUNNING:
            client.update_run(run_id, status=_RUNNING)

    def _tags(self) -> dict[str, str]:
        return dict(self._client.get_run(self._run_id).data.tags)

    def require_own(self) -> None:
        if self._tags()[WRITER_TAG] != self.job:
            raise TakenOver(f"Another job has resumed run {self._run_id}, so this one stops.")

    def end(self, status: str) -> None:
        self._client.set_tag(self._run_id, _STATUS_TAGS + self.job, status)
        self._client.set_terminated(self._run_id, status)

    def restore_status(self) -> None:
        """Show the status of the job that has the run now, which may end meanwhile."""
        shown = None
        while (status := (tags := self._tags()).get(_STATUS_TAGS + tags[WRITER_TAG], _RUNNING)) != shown:
            self._client.update_run(self._run_id, status=(shown := status))
