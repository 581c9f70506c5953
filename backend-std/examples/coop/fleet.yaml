# kubectl create secret generic coop --from-literal=COOP_KEY=$COOP_KEY --from-literal=COOP_VERIFIER=$COOP_VERIFIER
# kubectl apply -f fleet.yaml
#
# Every server here has the same id, so a token is good once on each. Give each its own for less.
apiVersion: agones.dev/v1
kind: Fleet
metadata:
  name: coop
spec:
  replicas: 2
  template:
    spec:
      ports:
        - name: game
          portPolicy: Dynamic
          containerPort: 7777
          protocol: UDP
      health:
        periodSeconds: 5
        failureThreshold: 3
      template:
        metadata:
          annotations:
            prometheus.io/scrape: "true"
            prometheus.io/port: "9100"
        spec:
          # How long matches may go on after SIGTERM.
          terminationGracePeriodSeconds: 1800
          containers:
            - name: coop
              image: coop-server
              imagePullPolicy: IfNotPresent
              envFrom:
                - secretRef:
                    name: coop
              resources:
                requests:
                  cpu: "1"
                  memory: 256Mi
