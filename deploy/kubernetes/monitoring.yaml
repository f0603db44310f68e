apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: coatcheck
  # kube-prometheus-stack reads only what carries the name of its Helm release.
  labels: {release: kube-prometheus-stack}
spec:
  jobLabel: app.kubernetes.io/name
  selector: {matchLabels: {app.kubernetes.io/name: coatcheck}}
  podMetricsEndpoints: [{port: metrics, interval: 15s}]
