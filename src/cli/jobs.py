"""`hardmode submit` and `hardmode jobs`."""

import json
import re
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from ..runtime.errors import HardmodeError
from .common import AsJson, DashboardAddress, OptionalConfig, Overrides, Resume, TrustCode, print_json, split_job
from .ui import STARTED

if TYPE_CHECKING:
    from ..runtime.jobs import Dashboard
    from ..trainer.shipping import Shipment

app = typer.Typer(no_args_is_help=True, help="Follow and stop submitted jobs.", rich_markup_mode=None)

Job = Annotated[str, typer.Argument(help="A job's id.")]

_MOST_LISTED = 20
_HOW_TO_SHIP = "To ship one of these, name it in `files`, as in 'files=[PATH,FOLDER/*.npy]'."


def _dashboard(address: str | None) -> Dashboard:
    from ..runtime.jobs import Dashboard
    from ..runtime.nodes import use_own_cluster

    use_own_cluster(address)
    return Dashboard(address)


def submit(
    config: OptionalConfig = None,
    overrides: Overrides = None,
    vary: Annotated[list[str] | None, typer.Option(metavar="KEY=A,B", help="Run `compare` over these.")] = None,
    seeds: Annotated[int, typer.Option(help="With --vary: runs of each variant.")] = 5,
    resume: Resume = None,
    trust_code: TrustCode = False,
    seed: Annotated[int | None, typer.Option(help="The same as seed=N.")] = None,
    detach: Annotated[bool, typer.Option("--detach", help="Return once the run has started.")] = False,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only list the files. It needs no cluster.")] = False,
    tracking_uri: Annotated[str | None, typer.Option(help="MLflow, as the nodes reach it. Default: theirs.")] = None,
    address: DashboardAddress = None,
    as_json: AsJson = False,
) -> None:
    """Run `train`, or with --vary `compare`, on a cluster, with the code and data that the config names."""
    from ..runtime.nodes import use_own_cluster
    from ..trainer.secret_settings import is_secret
    from ..trainer.shipping import pack_job, pack_resumption, shown_override

    config, given = split_job(config, overrides, resume, seed)
    if resume and vary:
        raise HardmodeError("--resume takes no --vary. Submit a comparison again, and it reuses its finished runs.")
    if is_secret("uri", tracking_uri):
        raise HardmodeError("Ray would show the password in --tracking-uri. Set MLFLOW_TRACKING_URI on the nodes.")
    dashboard = None if dry_run else _dashboard(address)
    if dashboard:
        dashboard.require_same_ray(exactly=False)
    else:
        use_own_cluster(address)  # a run to resume may be in its MLflow
    say = partial(print, file=sys.stderr if as_json else sys.stdout, flush=True)
    with tempfile.TemporaryDirectory() as folder:
        if config is None:
            arguments, shipment = pack_resumption(Path(folder), str(resume), given, trust_code)
        else:
            arguments, shipment = pack_job(Path(folder), dashboard, config, given, vary or [], seeds)
        say(_packing_list(shipment))
        result: dict[str, Any] = {"files": list(map(str, shipment.files.values())), "left_out": shipment.left_out}
        if dashboard:
            variables = {"MLFLOW_TRACKING_URI": tracking_uri} if tracking_uri else {}
            shown = [*map(shown_override, given), *(f"--vary {one}" for one in vary or [])]
            title = " ".join([config or f"--resume {resume}", *shown])
            job = dashboard.submit([*arguments, *["--json"] * as_json], Path(folder), variables, title)
            say(f"Submitted job {job}.")
    if dashboard:
        try:
            result |= _follow(dashboard, job, detach, as_json)
        except HardmodeError as error:
            if shipment.left_out:
                error.add_note(f"It ran without {', '.join(_left_out(shipment))}. {_HOW_TO_SHIP}")
            raise
    if as_json:
        print_json(result)


def _packing_list(shipment: Shipment) -> str:
    lines = ["Files to ship:" if shipment.files else "The job needs none of your files."]
    lines += [f"  {name}" for name in _by_folder(shipment.files.values())]
    if shipment.left_out:
        lines += ["Left out:", *(f"  {name}" for name in _left_out(shipment)), _HOW_TO_SHIP]
    return "\n".join(lines)


def _left_out(shipment: Shipment) -> Iterator[str]:
    for reason in sorted({one.reason for one in shipment.left_out}):
        paths = [Path(one.path) for one in shipment.left_out if one.reason == reason]
        yield from (f"{name} ({reason})" for name in _by_folder(paths))


def _by_folder(paths: Iterable[Path]) -> Iterator[str]:
    """Many files of one kind take one line, so that an odd one among them stands out."""
    kinds = defaultdict(list)
    for path in paths:
        kinds[path.parent / f"*{path.suffix}"].append(str(path))
    for pattern, names in kinds.items():
        yield from names if len(names) <= _MOST_LISTED else [f"{len(names):,} files of {pattern}"]


def _follow(dashboard: Dashboard, job: str, detach: bool, as_json: bool) -> dict[str, Any]:
    result: dict[str, Any] = {"job_id": job}
    error = None
    try:
        for line in dashboard.follow(job):
            if line.startswith("Error: "):
                error = line.removeprefix("Error: ")
            elif as_json and line.startswith('{"run_id"'):
                result |= json.loads(line)
            elif not re.search(r"Runtime env is setting up|Running entrypoint for job", line):
                print(line, file=sys.stderr if as_json else sys.stdout, flush=True)
            if started := STARTED.fullmatch(line):
                result |= started.groupdict()
                if detach:
                    return result | {"status": "RUNNING"}
    except KeyboardInterrupt:
        print(f"The job goes on. `hardmode jobs stop {job}` stops it.", file=sys.stderr)
        raise
    ended = dashboard.job(job)
    if ended["status"] == "FAILED":
        raise HardmodeError(f"Job {job} failed. {error or ended['message'].partition(', last available logs')[0]}")
    return result | {"status": ended["status"]}


@app.command(hidden=True)
def run(context: typer.Context, file: Path, as_json: AsJson = False) -> None:
    """In a job: run the command whose arguments `submit` put in a file."""
    context.find_root().command.main([*json.loads(file.read_bytes()), *["--json"] * as_json], prog_name="hardmode")


@app.command("list")
def list_jobs(address: DashboardAddress = None, as_json: AsJson = False) -> None:
    """List the cluster's jobs, oldest first."""
    jobs = _dashboard(address).jobs()
    if as_json:
        print_json({"jobs": jobs})
        return
    for job in jobs:
        started = time.strftime("%Y-%m-%d %H:%M", time.localtime(job["started"]))
        print(f"{job['job_id']:19}{job['status']:11}{started}  {job['title']}")


@app.command()
def logs(
    job: Job,
    follow: Annotated[bool, typer.Option("--follow", help="Go on until the job ends.")] = False,
    address: DashboardAddress = None,
    as_json: AsJson = False,
) -> None:
    """Print a job's log."""
    dashboard = _dashboard(address)
    lines = dashboard.follow(job) if follow else dashboard.logs(job).splitlines()
    if as_json:
        print_json({"job_id": job, "logs": "\n".join(lines)})
        return
    for line in lines:
        print(line, flush=True)


@app.command()
def stop(job: Job, address: DashboardAddress = None, as_json: AsJson = False) -> None:
    """Stop a job. Its runs store checkpoints first."""
    dashboard = _dashboard(address)
    dashboard.stop([job])
    ended = dashboard.job(job)
    if as_json:
        print_json(ended)
    else:
        print(f"Job {job} is {ended['status']}.")
