- {expect: waiting, apiVersion: operators.coreos.com/v1alpha1, kind: Subscription,
   status: {conditions: [{type: CatalogSourcesUnhealthy, status: "False"}]}}
- {expect: waiting, apiVersion: operators.coreos.com/v1alpha1, kind: Subscription,
   status: {conditions: [{type: InstallPlanPending, status: "True", reason: RequiresApproval}]}}
- {expect: ready, apiVersion: operators.coreos.com/v1alpha1, kind: Subscription,
   status: {installedCSV: a.v1, state: UpgradePending, conditions: [{type: InstallPlanPending, status: "True", reason: RequiresApproval}]}}
- {expect: waiting, apiVersion: operators.coreos.com/v1alpha1, kind: Subscription,
   status: {installedCSV: a.v1, conditions: [{type: InstallPlanFailed, status: "True"}]}}
- {expect: ready, apiVersion: operators.coreos.com/v1alpha1, kind: Subscription,
   status: {installedCSV: a.v1, state: AtLatestKnown}}
