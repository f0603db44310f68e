# Nothing in and nothing out, but for what is listed here. Change the namespaces and ports to those of your cluster.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: everyone}
spec:
  podSelector: {}
  policyTypes: [Ingress, Egress]
  ingress:
    - from: [{namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: monitoring}}}]
      ports: [{port: 9464}]
  egress:
    - to:
        - namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: kube-system}}
          podSelector:
            matchExpressions: [{key: k8s-app, operator: In, values: [kube-dns, node-local-dns]}]
        # No pod selector finds a resolver on the node. Cloud DNS answers at a link-local address. NodeLocal DNSCache
        # answers at one too, or at that of the service kube-dns, which is private. None of these leads to the internet.
        - ipBlock: {cidr: 169.254.0.0/16}
        - ipBlock: {cidr: 10.0.0.0/8}
        - ipBlock: {cidr: 100.64.0.0/10}
        - ipBlock: {cidr: 172.16.0.0/12}
        - ipBlock: {cidr: 192.168.0.0/16}
        # GKE takes its services' addresses from this range, which it does not route outside the cluster.
        - ipBlock: {cidr: 34.118.224.0/20}
      ports: [{port: 53, protocol: UDP}, {port: 53, protocol: TCP}]
    - to: [{namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: kafka}}}]
      ports: [{port: 9093}]
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: to-redis}
spec:
  podSelector:
    matchExpressions:
      - {key: app.kubernetes.io/component, operator: In, values: [mask, unmask, control, reembed, admin]}
  policyTypes: [Egress]
  egress:
    - to: [{namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: redis}}}]
      ports: [{port: 6379}]
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: to-internet}
spec:
  podSelector:
    matchExpressions:
      - {key: app.kubernetes.io/component, operator: In, values: [provider]}
  policyTypes: [Egress]
  egress:
    - to:
        - ipBlock:
            cidr: 0.0.0.0/0
            except: [10.0.0.0/8, 100.64.0.0/10, 169.254.0.0/16, 172.16.0.0/12, 192.168.0.0/16]
      ports: [{port: 443}]
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: from-ingress}
spec:
  podSelector:
    matchExpressions:
      - {key: app.kubernetes.io/component, operator: In, values: [admin]}
  policyTypes: [Ingress]
  ingress:
    - from: [{namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: ingress}}}]
      ports: [{port: 8470}]
