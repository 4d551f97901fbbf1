# Ray's cluster launcher, on EC2:  ray up cluster/aws.yaml, then  ray dashboard cluster/aws.yaml  for a tunnel.
# Push the image of cluster/Dockerfile first. Beside this file, hardmode.env (mode 600) must export RAY_AUTH_TOKEN,
# and MLFLOW_TRACKING_URI and MLFLOW_TRACKING_TOKEN of a server that the nodes can reach.
cluster_name: hardmode
max_workers: 15
idle_timeout_minutes: 5

provider:
  type: aws
  region: eu-west-1
  cache_stopped_nodes: false

auth:
  ssh_user: ubuntu

docker:
  image: registry.example.com/hardmode:0.1.0
  container_name: hardmode

available_node_types:
  head:  # jobs learn here, so it wants fast cores with bf16
    node_config:
      InstanceType: c7a.2xlarge
    resources: {CPU: 4}  # the other four are for the drivers
  worker:
    min_workers: 0
    max_workers: 15
    node_config:
      InstanceType: c7a.8xlarge
      InstanceMarketOptions: {MarketType: spot}  # a run survives the loss of a worker
    resources: {CPU: 32}
head_node_type: head

file_mounts:
  ~/hardmode.env: cluster/hardmode.env
cluster_synced_files: []

setup_commands: []
head_setup_commands: []
worker_setup_commands: []
head_start_ray_commands:
  - ray stop
  - . ~/hardmode.env && ray start --head --port=6379 --autoscaling-config=~/ray_bootstrap_config.yaml
worker_start_ray_commands:
  - ray stop
  - . ~/hardmode.env && ray start --address=$RAY_HEAD_IP:6379
