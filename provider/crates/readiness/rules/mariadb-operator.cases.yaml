- {expect: waiting, apiVersion: k8s.mariadb.com/v1alpha1, kind: MariaDB}
- {expect: ready, apiVersion: k8s.mariadb.com/v1alpha1, kind: MariaDB,
   status: {conditions: [{type: Ready, status: "True"}]}}
