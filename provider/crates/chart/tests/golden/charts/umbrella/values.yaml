global:
  region: north
  labels: {team: shop, deep: {a: 1}}
size: 1000000
unset: null
image: {name: web, tag: latest, digest: null}
imported: {limits: {cpu: 9}}
primary:
  limits: {memory: null}
  queue: {size: 3}
tags: {extras: true}
