- groups: [operators.coreos.com]
  kinds: [Subscription]
  checks:
    # An InstallPlan may be deleted once it has run, and an upgrade may wait for approval for as long as its users like.
    - when: >-
        has(status.installedCSV) && status.conditions.all(c, c.status != 'True' ||
        c.type == 'InstallPlanMissing' || (c.type == 'InstallPlanPending' && c.reason == 'RequiresApproval')) &&
        status.conditions.exists(c, c.status == 'True')
      then: ready
      field: status.installedCSV
    - when: "!has(status.installedCSV) && status.?conditions.orValue([]).all(c, c.status != 'True')"
      then: waiting
      field: status.installedCSV
