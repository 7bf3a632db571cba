# One address for each pod, for Prometheus. A pod that is not ready has the most to tell.
apiVersion: v1
kind: Service
metadata:
  name: qvdelta
  labels:
    app.kubernetes.io/name: qvdelta
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector:
    app.kubernetes.io/name: qvdelta
  ports:
    - {name: http, port: 9187, targetPort: http}
