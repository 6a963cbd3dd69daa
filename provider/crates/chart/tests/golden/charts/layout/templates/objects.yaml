

---
apiVersion: v1
kind: Zebra
metadata:
  name: z


---
---
apiVersion: v1
kind: Service
metadata:
  name: s
--- # only a comment
---apiVersion: v1
kind: Apple
metadata:
  name: a
---
apiVersion: v1
kind: Namespace
metadata:
  name: ns


