# Four pods that share only Kafka and the bucket. every-pod.yaml has the rest of each.
# Only the monitor has probes: the others exit when they fail, and silence may only mean no data.
# They do not ask /healthz, which also fails for another stage's stall: a restart would not mend it.

# Its claim keeps downloads and, for a topic of your own, how far it has read.
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: privdrift-replay
  labels: &replay
    app.kubernetes.io/name: privdrift
    app.kubernetes.io/component: replay
spec:
  selector: {matchLabels: *replay}
  template:
    metadata: {labels: *replay}
    spec:
      containers:
        - name: privdrift
          args: [replay, /etc/privdrift/privdrift.toml, --out, /state/run,
                 --set, storage.url=$(STORAGE_URL)]
          resources:
            requests: {cpu: 100m, memory: 1Gi}
  volumeClaimTemplates:
    - metadata: {name: state}
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 10Gi}
---
# It resumes from the bucket, so it needs no claim and can move to any node.
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: privdrift-learner
  labels: &learner
    app.kubernetes.io/name: privdrift
    app.kubernetes.io/component: learner
spec:
  selector: {matchLabels: *learner}
  template:
    metadata: {labels: *learner}
    spec:
      containers:
        - name: privdrift
          args: [learn, /etc/privdrift/privdrift.toml, --out, /state/run,
                 --set, storage.url=$(STORAGE_URL)]
          resources:
            requests: {cpu: "1", memory: 2Gi}
      volumes:
        - {name: state, emptyDir: {}}
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: privdrift-references
  labels: &references
    app.kubernetes.io/name: privdrift
    app.kubernetes.io/component: references
spec:
  selector: {matchLabels: *references}
  template:
    metadata: {labels: *references}
    spec:
      containers:
        - name: privdrift
          args: [learn, /etc/privdrift/privdrift.toml, --out, /state/run, --references,
                 --set, storage.url=$(STORAGE_URL)]
          resources:
            requests: {cpu: "1", memory: 2Gi}
      volumes:
        - {name: state, emptyDir: {}}
---
# Its claim holds the history, which exists nowhere else.
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: privdrift-monitor
  labels: &monitor
    app.kubernetes.io/name: privdrift
    app.kubernetes.io/component: monitor
spec:
  selector: {matchLabels: *monitor}
  template:
    metadata: {labels: *monitor}
    spec:
      containers:
        - name: privdrift
          args: [monitor, /etc/privdrift/privdrift.toml, --out, /state/run,
                 --set, storage.url=$(STORAGE_URL)]
          resources:
            requests: {cpu: 500m, memory: 2Gi}
          ports:
            - {name: metrics, containerPort: 9464}
          startupProbe:
            httpGet: {path: /livez, port: metrics}
            periodSeconds: 5
            timeoutSeconds: 5
            failureThreshold: 60
          readinessProbe:
            httpGet: {path: /livez, port: metrics}
            periodSeconds: 15
            timeoutSeconds: 10
          livenessProbe:
            httpGet: {path: /livez, port: metrics}
            periodSeconds: 30
            timeoutSeconds: 20
            failureThreshold: 6
  volumeClaimTemplates:
    - metadata: {name: state}
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 20Gi}
---
apiVersion: v1
kind: Service
metadata:
  name: privdrift
  labels:
    app.kubernetes.io/name: privdrift
spec:
  clusterIP: None
  selector:
    app.kubernetes.io/name: privdrift
    app.kubernetes.io/component: monitor
  ports:
    - {name: metrics, port: 9464, targetPort: metrics}
