unset: null
stranger: null
image: {tag: null, digest: null, other: null}
global: {region: null}
primary: {limits: {disk: null}, queue: {size: null}}
replica: {limits: []}
