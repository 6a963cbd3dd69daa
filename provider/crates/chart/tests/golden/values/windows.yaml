image:
  tag: "1"
on: off
--- # more
image:
  name: api
note: |
  no final newline