- groups: [k8s.mariadb.com]
  kinds: [MariaDB, MaxScale, Database, User, Grant]
