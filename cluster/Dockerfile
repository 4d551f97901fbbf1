# One image for Ray's nodes and for MLflow. From the repository's root:
#   docker build --file cluster/Dockerfile --tag hardmode:0.1.0 .
FROM python:3.14-slim AS build

# Box2D is built from source. uv brings swig, as pyproject.toml asks.
RUN apt-get update && apt-get install --yes --no-install-recommends g++ && pip install --no-cache-dir uv

WORKDIR /opt/hardmode
COPY pyproject.toml constraints.txt README.md ./
COPY configs configs
COPY src src
RUN uv pip install --no-cache --compile-bytecode --python /usr/local/bin/python --prefix /opt/installed \
    --constraints constraints.txt --torch-backend cpu ".[box2d]" boto3 psycopg2-binary

FROM python:3.14-slim

# KubeRay's probes call wget, and Ray's cloud launcher calls rsync and ssh.
RUN apt-get update && apt-get install --yes --no-install-recommends openssh-client rsync wget \
    && rm -rf /var/lib/apt/lists/*

# Not a virtual environment: KubeRay and the launcher start login shells, which reset PATH.
COPY --from=build /opt/installed /usr/local

ENV RAY_AUTH_MODE=token RAY_USAGE_STATS_ENABLED=0 MLFLOW_DISABLE_TELEMETRY=true MLFLOW_MODEL_CATALOG_URI=""
RUN useradd --create-home ray
USER ray
# The launcher mounts files by the image's HOME.
ENV HOME=/home/ray
WORKDIR /home/ray
