"""The files in cluster/, through the schemas and loaders of the tools that read them."""

import io
import re
import shlex
import tomllib
from importlib.metadata import version
from itertools import pairwise
from pathlib import Path

import kubernetes_validate
import pytest
import yaml
from dockerfile_parse import DockerfileParser
from ray.autoscaler._private.kuberay.autoscaling_config import _derive_autoscaling_config_from_ray_cr
from ray.autoscaler._private.util import validate_config
from ray.runtime_env import RuntimeEnv
from ray.serve.schema import ServeDeploySchema
from typer.main import get_command

from hardmode.cli.app import app
from hardmode.explain.serving.builder import Arguments
from hardmode.runtime.access import PROXY_HOOK

ROOT = Path(__file__).parents[1]
KUBERNETES = "1.33"


def read(name):
    return list(yaml.safe_load_all((ROOT / "cluster" / name).read_text()))


def validate_pod(template):
    pod = {"apiVersion": "v1", "kind": "PodTemplate", "metadata": {"name": "pod"}, "template": template}
    kubernetes_validate.validate(pod, KUBERNETES, strict=True)


def validate_cluster(spec):
    assert spec["rayVersion"] == version("ray")
    for group in (spec["headGroupSpec"], *spec["workerGroupSpecs"]):
        validate_pod(group["template"])
    validate_config(
        scaling := _derive_autoscaling_config_from_ray_cr({"metadata": {"name": "a", "namespace": "b"}, "spec": spec})
    )
    return scaling


def validate_serve(config):
    (application,) = ServeDeploySchema.model_validate(config).applications
    assert Arguments(**application.args).models


def test_the_validator_refuses_a_misspelt_field():
    with pytest.raises(kubernetes_validate.ValidationError):
        validate_pod({"spec": {"containers": [{"name": "a", "imaeg": "b"}]}})


def test_mlflow_is_valid_and_its_options_exist():
    from mlflow.cli import server

    for document in (documents := read("kubernetes/mlflow.yaml")):
        kubernetes_validate.validate(document, KUBERNETES, strict=True)
    (container,) = documents[2]["spec"]["template"]["spec"]["containers"]
    assert server.make_context("server", container["args"]).params["app_name"] == "hardmode"


def test_the_ray_cluster_scales():
    assert validate_cluster(read("kubernetes/ray-cluster.yaml")[0]["spec"])["max_workers"] == 16


def test_the_ray_job_is_a_valid_command():
    spec = read("kubernetes/ray-job.yaml")[0]["spec"]
    validate_pod(spec["submitterPodTemplate"])
    RuntimeEnv(**yaml.safe_load(spec["runtimeEnvYAML"]))
    name, *arguments = shlex.split(spec["entrypoint"].removeprefix("python -m hardmode"))
    assert get_command(app).commands[name].make_context(name, arguments).params["seeds"] == 5


def test_both_serve_configs_load():
    spec = read("kubernetes/ray-service.yaml")[0]["spec"]
    validate_cluster(spec["rayClusterConfig"])
    validate_serve(yaml.safe_load(spec["serveConfigV2"]))
    validate_serve(read("serve.yaml")[0])
    (container,) = spec["rayClusterConfig"]["headGroupSpec"]["template"]["spec"]["containers"]
    assert PROXY_HOOK.items() <= {entry["name"]: entry["value"] for entry in container["env"]}.items()


def test_the_launcher_file_fits_rays_schema():
    (config,) = read("aws.yaml")
    validate_config(config)
    with pytest.raises(Exception, match="max_wrokers"):
        validate_config(config | {"max_wrokers": 1})


@pytest.fixture
def dockerfile():
    return DockerfileParser(fileobj=io.BytesIO((ROOT / "cluster" / "Dockerfile").read_bytes()))


def commands_by_stage(dockerfile):
    stages = []
    for step in dockerfile.structure:
        if step["instruction"] == "FROM":
            stages.append([])
        if step["instruction"] == "RUN":
            stages[-1] += [shlex.split(command) for command in step["value"].split("&&")]
    return stages


def test_the_dockerfile_copies_files_that_exist(dockerfile):
    copies = [step["value"].split() for step in dockerfile.structure if step["instruction"] == "COPY"]
    sources = [name for words in copies if not words[0].startswith("--from") for name in words[:-1]]
    assert {"src", "pyproject.toml", "constraints.txt"} <= set(sources)
    assert all((ROOT / name).exists() for name in sources)


def test_the_images_python_is_the_projects(dockerfile):
    assert set(dockerfile.parent_images) == {f"python:{(ROOT / '.python-version').read_text().strip()}-slim"}


def test_the_image_gets_the_tested_versions_with_cpu_torch(dockerfile):
    assert "://" not in dockerfile.content
    (install,) = [words for words in commands_by_stage(dockerfile)[0] if words[:3] == ["uv", "pip", "install"]]
    following = dict(pairwise(install))
    assert (following["--constraints"], following["--torch-backend"]) == ("constraints.txt", "cpu")
    assert f"COPY --from=build {following['--prefix']} /usr/local" in dockerfile.content
    (extras,) = re.findall(r"\.\[(.+)]", " ".join(install))
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    assert set(extras.split(",")) <= project["optional-dependencies"].keys()


def test_the_compiler_stays_out_of_the_final_image(dockerfile):
    first, *_, last = [{word for words in stage for word in words} for stage in commands_by_stage(dockerfile)]
    assert "g++" in first
    assert not last & {"g++", "gcc", "build-essential", "swig", "uv"}
