"""`hardmode cluster`."""

from typing import Annotated, Any

import typer

from .common import AsJson, DashboardAddress, print_json

app = typer.Typer(no_args_is_help=True, help="Run Ray and MLflow on your own machines.", rich_markup_mode=None)

Cpus = Annotated[int | None, typer.Option(min=0, help="CPUs to offer. Default: all.")]


@app.command()
def up(
    host: Annotated[str, typer.Option(help="This machine's address, as the others reach it.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=1, max=65535, help="Ray's port.")] = 6379,
    dashboard_port: Annotated[int, typer.Option(min=1, max=65535)] = 8265,
    mlflow_port: Annotated[int, typer.Option(min=1, max=65535)] = 5000,
    cpus: Cpus = None,
    as_json: AsJson = False,
) -> None:
    """Start a Ray head and an MLflow server in the background."""
    from ..runtime import cluster

    _show(found := cluster.up(host, port, dashboard_port, mlflow_port, cpus), as_json)
    if not as_json:
        print(f"The addresses and tokens are in {found['env_file']}. Source it here, and a copy on other machines.")


@app.command()
def join(
    address: Annotated[str | None, typer.Argument(help="The head's dashboard. Default: from its env file.")] = None,
    host: Annotated[str | None, typer.Option(help="This machine's address. Default: the one facing the head.")] = None,
    cpus: Cpus = None,
    as_json: AsJson = False,
) -> None:
    """Add this machine to a cluster, as a worker. RAY_AUTH_TOKEN must hold the cluster's token."""
    from ..runtime import cluster

    _show(cluster.join(address, host, cpus), as_json)


@app.command()
def status(address: DashboardAddress = None, as_json: AsJson = False) -> None:
    """List a cluster's nodes and servers."""
    from ..runtime import cluster

    _show(cluster.status(address), as_json)


@app.command()
def down(as_json: AsJson = False) -> None:
    """Stop what `up` or `join` started on this machine. The runs are kept."""
    from ..runtime import cluster

    ended = cluster.down()
    if as_json:
        print_json(ended)
    else:
        print(f"Stopped {ended['jobs']} jobs and {ended['processes']} processes.")


def _show(found: dict[str, Any], as_json: bool) -> None:
    if as_json:
        print_json(found)
        return
    print(f"Ray dashboard  {found['dashboard']}")
    if tracking := found["mlflow"]:
        print(f"MLflow         {tracking['url']}{'' if tracking['alive'] else ' (down)'}")
    for node in found["nodes"]:
        size = f"{node['cpus']:g} CPUs, {node['gpus']:g} GPUs" if node["alive"] else "dead"
        print(f"{'head' if node['head'] else 'worker':15}{node['address']:17}{size}")
