//! Where an object is found in the cluster's API.

use davit_cluster::ObjectRef;

use davit_plan::model::key::Key;
use davit_plan::model::object::Object;

pub trait Versioned {
    fn at(&self, api_version: &str) -> ObjectRef;
}

impl Versioned for Key {
    fn at(&self, api_version: &str) -> ObjectRef {
        ObjectRef {
            api_version: api_version.into(),
            kind: self.kind.clone(),
            namespace: Some(self.namespace.clone()).filter(|namespace| !namespace.is_empty()),
            name: self.name.clone(),
        }
    }
}

pub trait Addressed {
    fn reference(&self) -> ObjectRef;
}

impl Addressed for Object {
    fn reference(&self) -> ObjectRef {
        self.key.at(self.api_version())
    }
}
