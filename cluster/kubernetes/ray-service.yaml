# The endpoint, on a cluster of its own. Callers send HARDMODE_TOKEN to the Service hardmode-endpoint-serve-svc.
apiVersion: ray.io/v1
kind: RayService
metadata:
  name: hardmode-endpoint
spec:
  serveConfigV2: |
    applications:
      - name: hardmode
        route_prefix: /
        import_path: hardmode.explain.serving.builder:build
        args:
          models:
            policy: models:/dungeon/1
          replicas: 2
  rayClusterConfig:
    rayVersion: "2.61.0"
    headGroupSpec:
      rayStartParams: {dashboard-host: 0.0.0.0, num-cpus: "0"}
      template: &node
        spec:
          containers:
            - name: ray
              image: registry.example.com/hardmode:0.1.0
              envFrom:
                - secretRef: {name: hardmode}
              env:
                - {name: MLFLOW_TRACKING_URI, value: "http://mlflow:5000"}
                - name: RAY_SERVE_HTTP_PROXY_CALLBACK_IMPORT_PATH
                  value: hardmode.explain.serving.gate.proxy_middleware
              resources:
                requests: &size {cpu: "2", memory: 6Gi}
                limits: *size
    workerGroupSpecs:
      - groupName: replicas
        replicas: 2
        minReplicas: 2
        maxReplicas: 2
        rayStartParams: {}
        template: *node
