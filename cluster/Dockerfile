# One image for Ray's nodes and for MLflow. From the repository's root:
#   docker build --file cluster/Dockerfile --tag hardmode:0.1.0 .
FROM python:3.11-slim

# KubeRay's probes call wget.
RUN apt-get update && apt-get install --yes --no-install-recommends wget && rm -rf /var/lib/apt/lists/*

WORKDIR /opt/hardmode
COPY pyproject.toml constraints.txt README.md ./
COPY configs configs
COPY src src
RUN pip install --no-cache-dir --constraint constraints.txt --extra-index-url https://download.pytorch.org/whl/cpu \
    ".[box2d]" boto3 psycopg2-binary

ENV RAY_AUTH_MODE=token RAY_USAGE_STATS_ENABLED=0 MLFLOW_DISABLE_TELEMETRY=true MLFLOW_MODEL_CATALOG_URI=""
RUN useradd --create-home ray
USER ray
WORKDIR /home/ray
