# An autoscaling cluster for `hardmode submit`. It needs the KubeRay operator, and the Secret of docs/cluster.md.
apiVersion: ray.io/v1
kind: RayCluster
metadata:
  name: hardmode
spec:
  rayVersion: "2.61.0"
  enableInTreeAutoscaling: true
  autoscalerOptions:
    version: v2
    idleTimeoutSeconds: 120
    envFrom: &secrets
      - secretRef: {name: hardmode}
  headGroupSpec:
    rayStartParams: {dashboard-host: 0.0.0.0, num-cpus: "2"}  # the rest of its CPUs are for the jobs' drivers
    template:
      spec:
        restartPolicy: Never
        containers:
          - name: ray
            image: &image registry.example.com/hardmode:0.1.0
            envFrom: *secrets
            env: &settings
              - {name: MLFLOW_TRACKING_URI, value: "http://mlflow:5000"}
              - {name: RAY_scheduler_spread_threshold, value: "0"}
            resources:
              requests: &head {cpu: "4", memory: 12Gi}
              limits: *head
  workerGroupSpecs:
    - groupName: workers
      replicas: 0
      minReplicas: 0
      maxReplicas: 16
      rayStartParams: {}
      template:
        spec:
          restartPolicy: Never
          containers:
            - name: ray
              image: *image
              envFrom: *secrets
              env: *settings
              resources:
                requests: &worker {cpu: "8", memory: 16Gi}
                limits: *worker
