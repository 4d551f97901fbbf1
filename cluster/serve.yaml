# The endpoint on a running cluster:  serve deploy cluster/serve.yaml --address http://HEAD:8265
# The nodes need HARDMODE_TOKEN and MLFLOW_TRACKING_URI, which `hardmode cluster up` and `join` give them.
proxy_location: HeadOnly
http_options:
  host: 0.0.0.0
  port: 8000

applications:
  - name: hardmode
    route_prefix: /
    import_path: hardmode.explain.serving.builder:build
    args:
      models:
        policy: models:/dungeon/1
      replicas: 1
