# A bundled job on the cluster of ray-cluster.yaml. For your own game use `hardmode submit`, which ships its files.
apiVersion: ray.io/v1
kind: RayJob
metadata:
  name: hardmode-dungeon
spec:
  entrypoint: python -m hardmode compare dungeon --vary curriculum.kind=uniform,learnability --seeds 5
  clusterSelector:
    ray.io/cluster: hardmode
  runtimeEnvYAML: |
    env_vars:
      RAY_JOB_STOP_WAIT_TIME_S: "60"  # time to store checkpoints
  submitterPodTemplate:
    spec:
      restartPolicy: Never
      containers:
        - name: submitter
          image: registry.example.com/hardmode:0.1.0
          envFrom:
            - secretRef: {name: hardmode}
