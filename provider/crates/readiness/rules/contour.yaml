- groups: [projectcontour.io]
  kinds: [HTTPProxy]
  holdsNoData: true
  checks:
    # A proxy delegates paths to others, which are often deployed later. Contour serves its own routes meanwhile.
    - when: status.conditions.exists(c, c.type == 'Valid' && size(c.errors) > 0 && c.errors.all(e, e.reason == 'IncludeNotFound'))
      then: ready
      field: status.conditions
      say: a proxy that it includes does not exist yet
