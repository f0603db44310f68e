# One list, so that the workloads can share parts by YAML anchors. Those that scaling.yaml names set no replicas.
# No merge holds another: kustomize would not set the image there.
apiVersion: v1
kind: List
items:
  - apiVersion: batch/v1
    kind: Job
    metadata: {name: topics}
    spec:
      # Gone when done, so that the next apply runs it again.
      ttlSecondsAfterFinished: 60
      template:
        metadata: {labels: {app.kubernetes.io/name: coatcheck, app.kubernetes.io/component: topics}}
        spec:
          <<: &pod
            automountServiceAccountToken: false
            # A service named coatcheck-* would add variables that read as settings.
            enableServiceLinks: false
            # shutdown_grace, and time to leave the consumer group. A worker with nothing in hand leaves at once.
            terminationGracePeriodSeconds: 645
            securityContext: {runAsNonRoot: true, runAsUser: 10001, seccompProfile: {type: RuntimeDefault}}
          restartPolicy: Never
          containers:
            - <<: &container
                name: coatcheck
                image: coatcheck
                securityContext:
                  allowPrivilegeEscalation: false
                  readOnlyRootFilesystem: true
                  capabilities: {drop: [ALL]}
                volumeMounts:
                  - {name: settings, mountPath: /etc/coatcheck, readOnly: true}
                  - {name: secrets, mountPath: /run/secrets, readOnly: true}
              args: [topics, apply, --acls]
              env:
                - &config {name: COATCHECK_CONFIG, value: /etc/coatcheck/coatcheck.toml}
                - {name: COATCHECK_KAFKA__USERNAME, value: coatcheck-setup}
              resources: {requests: {cpu: 100m, memory: 100Mi}, limits: {memory: 300Mi}}
          volumes:
            - &settings {name: settings, configMap: {name: settings}}
            - {name: secrets, projected: {sources: [&ca {configMap: {name: ca}}, {secret: {name: kafka-setup}}]}}

  - apiVersion: apps/v1
    kind: Deployment
    metadata: {name: mask}
    spec:
      # No pod is stopped until its successor is ready.
      strategy: &surge {type: RollingUpdate, rollingUpdate: {maxSurge: 25%, maxUnavailable: 0}}
      selector: {matchLabels: {app.kubernetes.io/component: mask}}
      template:
        metadata: {labels: {app.kubernetes.io/name: coatcheck, app.kubernetes.io/component: mask}}
        spec:
          <<: *pod
          containers:
            - <<: *container
              ports: &ports [{name: metrics, containerPort: 9464}]
              # A worker that waits for Redis is alive but not ready, so only the readiness probe asks /readyz.
              startupProbe: &started {httpGet: {path: /healthz, port: metrics}, periodSeconds: 2, failureThreshold: 60}
              livenessProbe: &live {httpGet: {path: /healthz, port: metrics}, timeoutSeconds: 5}
              readinessProbe: &ready {httpGet: {path: /readyz, port: metrics}, timeoutSeconds: 5}
              resources: &resources {requests: {cpu: 500m, memory: 300Mi}, limits: {memory: 600Mi}}
              args: [worker, mask]
              env: [*config, {name: COATCHECK_KAFKA__USERNAME, value: coatcheck-mask}]
              envFrom: &store-access [{configMapRef: {name: store-access}}]
          volumes:
            - *settings
            - {name: secrets, projected: {sources: [*ca, {secret: {name: kafka-mask}}, &store {secret: {name: store}}]}}

  - apiVersion: apps/v1
    kind: Deployment
    metadata: {name: provider}
    spec:
      strategy: *surge
      selector: {matchLabels: {app.kubernetes.io/component: provider}}
      template:
        metadata: {labels: {app.kubernetes.io/name: coatcheck, app.kubernetes.io/component: provider}}
        spec:
          <<: *pod
          containers:
            - <<: *container
              ports: *ports
              startupProbe: *started
              livenessProbe: *live
              readinessProbe: *ready
              args: [worker, provider]
              env: [*config, {name: COATCHECK_KAFKA__USERNAME, value: coatcheck-provider}]
              resources: {requests: {cpu: 500m, memory: 400Mi}, limits: {memory: 800Mi}}
          volumes:
            - *settings
            - {name: secrets, projected: {sources: [*ca, {secret: {name: kafka-provider}}, {secret: {name: providers}}]}}

  - apiVersion: apps/v1
    kind: Deployment
    metadata: {name: unmask}
    spec:
      strategy: *surge
      selector: {matchLabels: {app.kubernetes.io/component: unmask}}
      template:
        metadata: {labels: {app.kubernetes.io/name: coatcheck, app.kubernetes.io/component: unmask}}
        spec:
          <<: *pod
          containers:
            - <<: *container
              ports: *ports
              startupProbe: *started
              livenessProbe: *live
              readinessProbe: *ready
              resources: *resources
              args: [worker, unmask]
              env: [*config, {name: COATCHECK_KAFKA__USERNAME, value: coatcheck-unmask}]
              envFrom: *store-access
          volumes:
            - *settings
            - {name: secrets, projected: {sources: [*ca, {secret: {name: kafka-unmask}}, *store]}}

  - apiVersion: apps/v1
    kind: Deployment
    metadata: {name: control}
    spec:
      replicas: 1 # ai.tier-changes has one partition
      strategy: *surge
      selector: {matchLabels: {app.kubernetes.io/component: control}}
      template:
        metadata: {labels: {app.kubernetes.io/name: coatcheck, app.kubernetes.io/component: control}}
        spec:
          <<: *pod
          containers:
            - <<: *container
              ports: *ports
              startupProbe: *started
              livenessProbe: *live
              readinessProbe: *ready
              resources: *resources
              args: [worker, control]
              env: [*config, {name: COATCHECK_KAFKA__USERNAME, value: coatcheck-control}]
              envFrom: *store-access
          volumes:
            - *settings
            - {name: secrets, projected: {sources: [*ca, {secret: {name: kafka-control}}, *store]}}

  - apiVersion: apps/v1
    kind: Deployment
    metadata: {name: reembed}
    spec:
      strategy: *surge
      selector: {matchLabels: {app.kubernetes.io/component: reembed}}
      template:
        metadata: {labels: {app.kubernetes.io/name: coatcheck, app.kubernetes.io/component: reembed}}
        spec:
          <<: *pod
          containers:
            - <<: *container
              ports: *ports
              startupProbe: *started
              livenessProbe: *live
              readinessProbe: *ready
              resources: *resources
              args: [worker, reembed]
              env: [*config, {name: COATCHECK_KAFKA__USERNAME, value: coatcheck-reembed}]
              envFrom: *store-access
          volumes:
            - *settings
            - {name: secrets, projected: {sources: [*ca, {secret: {name: kafka-reembed}}, *store]}}

  - apiVersion: apps/v1
    kind: Deployment
    metadata: {name: admin}
    spec:
      replicas: 1 # sessions are in its memory
      strategy: *surge
      selector: {matchLabels: {app.kubernetes.io/component: admin}}
      template:
        metadata: {labels: {app.kubernetes.io/name: coatcheck, app.kubernetes.io/component: admin}}
        spec:
          <<: *pod
          containers:
            - <<: *container
              args: [admin]
              env: [*config, {name: COATCHECK_KAFKA__USERNAME, value: coatcheck-admin}]
              envFrom: *store-access
              ports: [{name: http, containerPort: 8470}]
              startupProbe: {httpGet: {path: /healthz, port: http}, periodSeconds: 2, failureThreshold: 60}
              livenessProbe: {httpGet: {path: /healthz, port: http}, timeoutSeconds: 5}
              readinessProbe: {httpGet: {path: /healthz, port: http}, timeoutSeconds: 5}
              resources: {requests: {cpu: 100m, memory: 300Mi}, limits: {memory: 600Mi}}
          volumes:
            - *settings
            - {name: secrets, projected: {sources: [*ca, {secret: {name: kafka-admin}}, *store]}}

  - apiVersion: v1
    kind: Service
    metadata: {name: admin}
    spec:
      selector: {app.kubernetes.io/component: admin}
      ports: [{name: http, port: 8470, targetPort: http}]
