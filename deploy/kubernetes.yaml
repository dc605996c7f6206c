# Three replicas on one PostgreSQL database. docs/kubernetes.md says what to set first.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: cotally
spec:
  replicas: 3
  strategy:
    rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
  selector:
    matchLabels: {app: cotally}
  template:
    metadata:
      labels: {app: cotally}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false  # they are variables that start with COTALLY_, as settings do
      terminationGracePeriodSeconds: 40  # the pause, --drain-seconds, and time to close
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        fsGroup: 10001
        seccompProfile: {type: RuntimeDefault}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {app: cotally}
      initContainers:
        # The image's compiled kernels go where they can be written, as another kind of CPU needs.
        - name: kernels
          image: &image registry.example/cotally
          command: [cp, -R, /var/cache/cotally, /scratch/kernels]
          securityContext: &confined
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: scratch, mountPath: /scratch}
      containers:
        - name: cotally
          image: *image
          securityContext: *confined
          ports:
            - {name: grpc, containerPort: 7425}
            - {name: https, containerPort: 7426}
          env:
            - name: COTALLY_STORE
              valueFrom:
                secretKeyRef: {name: cotally, key: store}
            - {name: COTALLY_TOKEN_FILE, value: /secrets/token}
            - {name: COTALLY_TENANTS_FILE, value: /secrets/tenants}
            - {name: COTALLY_TLS_CERT, value: /tls/tls.crt}
            - {name: COTALLY_TLS_KEY, value: /tls/tls.key}
            - {name: COTALLY_HTTP, value: "0.0.0.0:7426"}
            - {name: COTALLY_CACHE_DIR, value: /scratch/kernels}
            - {name: COTALLY_WORKERS, value: "2"}
            - {name: COTALLY_MEMORY_BUDGET, value: 2560M}
            - {name: TMPDIR, value: /scratch}
          resources:
            requests: {cpu: "2", memory: 4Gi}
            limits: {memory: 4Gi}
          # The ports open once the data is loaded. A restart would not help a server that is unready.
          startupProbe:
            tcpSocket: {port: https}
            periodSeconds: 2
            failureThreshold: 300
          livenessProbe:
            tcpSocket: {port: https}
          readinessProbe:
            httpGet: {scheme: HTTPS, port: https, path: /health}
            periodSeconds: 2
            timeoutSeconds: 2
          lifecycle:
            preStop:
              sleep: {seconds: 5}  # while its address leaves the service
          volumeMounts:
            - {name: scratch, mountPath: /scratch}
            - {name: data, mountPath: /data}
            - {name: secrets, mountPath: /secrets, readOnly: true}
            - {name: tls, mountPath: /tls, readOnly: true}
      volumes:
        - {name: scratch, emptyDir: {}}
        - {name: data, emptyDir: {}}
        - name: secrets
          secret:
            secretName: cotally
            items:
              - {key: token, path: token}
              - {key: tenants, path: tenants}
        - name: tls
          secret: {secretName: cotally-tls}
---
# Headless: its name has every ready replica's address, so that a client can choose among them.
apiVersion: v1
kind: Service
metadata:
  name: cotally
spec:
  clusterIP: None
  selector: {app: cotally}
  ports:
    - {name: grpc, port: 7425}
    - {name: https, port: 7426}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: cotally
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app: cotally}
