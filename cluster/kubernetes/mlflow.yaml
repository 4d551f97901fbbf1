# MLflow, with runs in PostgreSQL and artifacts in an S3 bucket of yours. Only the server holds their credentials.
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: mlflow-postgres
spec:
  serviceName: mlflow-postgres
  selector:
    matchLabels: {app: mlflow-postgres}
  template:
    metadata:
      labels: {app: mlflow-postgres}
    spec:
      containers:
        - name: postgres
          image: postgres:17
          env:
            - {name: POSTGRES_USER, value: mlflow}
            - {name: PGDATA, value: /var/lib/postgresql/data/mlflow}
            - name: POSTGRES_PASSWORD
              valueFrom:
                secretKeyRef: {name: mlflow-storage, key: PGPASSWORD}
          volumeMounts:
            - {name: data, mountPath: /var/lib/postgresql/data}
          readinessProbe:
            exec: {command: [pg_isready, --username=mlflow]}
  volumeClaimTemplates:
    - metadata: {name: data}
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 20Gi}
---
apiVersion: v1
kind: Service
metadata:
  name: mlflow-postgres
spec:
  selector: {app: mlflow-postgres}
  ports:
    - {port: 5432}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: mlflow
spec:
  replicas: 1
  selector:
    matchLabels: {app: mlflow}
  template:
    metadata:
      labels: {app: mlflow}
    spec:
      enableServiceLinks: false  # a Service named mlflow would set MLFLOW_PORT, which the server reads
      containers:
        - name: mlflow
          image: registry.example.com/hardmode:0.1.0
          command: [mlflow, server]
          args:
            - --app-name=hardmode  # asks for MLFLOW_TRACKING_TOKEN
            - --host=0.0.0.0
            - --port=5000
            - --workers=2
            - --backend-store-uri=postgresql+psycopg2://mlflow@mlflow-postgres/mlflow
            - --artifacts-destination=s3://your-bucket/hardmode
            - --allowed-hosts=mlflow:5000,localhost:*,127.0.0.1:*
          envFrom:
            - secretRef: {name: mlflow-storage}
          env:
            - {name: MLFLOW_SERVER_ENABLE_JOB_EXECUTION, value: "false"}
            - {name: MLFLOW_ENABLE_AI_GATEWAY, value: "false"}
            - name: MLFLOW_TRACKING_TOKEN
              valueFrom:
                secretKeyRef: {name: hardmode, key: MLFLOW_TRACKING_TOKEN}
          readinessProbe:
            httpGet: {path: /health, port: 5000}
          resources:
            requests: {cpu: "1", memory: 2Gi}
---
apiVersion: v1
kind: Service
metadata:
  name: mlflow
spec:
  selector: {app: mlflow}
  ports:
    - {port: 5000}
