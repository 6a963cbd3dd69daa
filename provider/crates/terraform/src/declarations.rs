//! What the resources of one plan declare and destroy, and where the two conflict.

use std::sync::Mutex;

use davit_release::lock;

/// One resource declares what another destroys.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Conflict(String);

/// What a resource stands for in the cluster. A part that is `None` is not known yet, and may be anything.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Identity {
    /// `Kind[.group]`, which is empty for a release.
    pub kind: Option<String>,
    pub namespace: Option<String>,
    pub name: Option<String>,
    /// The resource's owner token, or the empty string if it is new.
    pub owner: String,
}

impl Identity {
    /// Whether this declaration of another resource may name what `leaving` is about to destroy.
    fn needs(&self, leaving: &Self) -> bool {
        let fits = |ours: &Option<String>, theirs: &Option<String>| ours.is_none() || ours == theirs;
        let is_cluster_scoped = leaving.namespace.as_deref() == Some("");
        let is_release = |identity: &Self| identity.kind.as_deref() == Some("");
        self.owner != leaving.owner
            && is_release(self) == is_release(leaving)
            && fits(&self.kind, &leaving.kind)
            && fits(&self.name, &leaving.name)
            && (is_cluster_scoped || fits(&self.namespace, &leaving.namespace))
    }

    pub fn is_known(&self) -> bool {
        self.kind.is_some() && self.namespace.is_some() && self.name.is_some()
    }
}

#[derive(Default)]
struct Lists {
    declared: Vec<Identity>,
    /// Each with the words that name it.
    leaving: Vec<(Identity, String)>,
}

/// The resources that this process has planned.
#[derive(Default)]
pub struct Declarations(Mutex<Lists>);

impl Declarations {
    pub fn declare(&self, identity: Identity) -> Result<(), Conflict> {
        let mut lists = lock(&self.0);
        if let Some((_, title)) = lists.leaving.iter().find(|(leaving, _)| identity.needs(leaving)) {
            return Err(refusal(&identity, title));
        }
        lists.declared.push(identity);
        Ok(())
    }

    pub fn leave(&self, leaving: Identity, title: String) -> Result<(), Conflict> {
        let mut lists = lock(&self.0);
        if let Some(identity) = lists.declared.iter().find(|identity| identity.needs(&leaving)) {
            return Err(refusal(identity, &title));
        }
        lists.leaving.push((leaving, title));
        Ok(())
    }

    /// Whether a resource that has been planned so far declares the namespace.
    pub fn has_namespace(&self, name: &str) -> bool {
        lock(&self.0)
            .declared
            .iter()
            .any(|it| it.kind.as_deref() == Some("Namespace") && it.name.as_deref() == Some(name))
    }

    pub fn forget_leaving(&self, destroyed: &Identity) {
        lock(&self.0).leaving.retain(|(leaving, _)| leaving != destroyed);
    }
}

fn refusal(declared: &Identity, title: &str) -> Conflict {
    let verb = if declared.is_known() { "declares it" } else { "may declare it, once its inputs are known" };
    Conflict(format!(
        "this plan destroys {title} with one resource, while another resource {verb}.\nIf the resource was renamed, or \
         its module or key has changed, add a `moved` block from the old address to the new one. If the old \
         resource is a deposed object, take it out of the state with `state rm`, and set `adopt`. To delete it and \
         start afresh, first destroy the old resource alone, with -target"
    ))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Reads `owner kind/namespace/name`, in which `?` is unknown.
    fn identity(text: &str) -> Identity {
        let (owner, id) = text.split_once(' ').unwrap();
        let mut parts = id.split('/').map(|part| (part != "?").then(|| part.to_owned()));
        let mut next = || parts.next().unwrap();
        Identity { kind: next(), namespace: next(), name: next(), owner: owner.into() }
    }

    #[test]
    fn a_rename_is_refused_in_either_order() {
        for (leaving, declared, is_refused) in [
            ("old /shop/web", " /shop/web", true),
            ("old /shop/web", "other /shop/web", true),
            ("old /shop/web", " /?/web", true),
            ("old /shop/web", " /shop/?", true),
            ("old /shop/web", "old /shop/web", false),
            ("old /shop/web", " /test/web", false),
            ("old /shop/web", " /?/db", false),
            ("old /shop/web", " ?/?/?", false),
            ("old Service/shop/web", " /shop/web", false),
            ("old Service/shop/web", " Secret/shop/web", false),
            ("old Service/shop/web", " ?/?/?", true),
            ("old Namespace//shop", " Namespace/default/shop", true),
        ] {
            let (first, second) = (Declarations::default(), Declarations::default());
            let declared_first = first.declare(identity(declared)).and(first.leave(identity(leaving), String::new()));
            let left_first = second.leave(identity(leaving), String::new()).and(second.declare(identity(declared)));
            assert_eq!([declared_first.is_err(), left_first.is_err()], [is_refused; 2], "{leaving}, {declared}");
        }
    }
}
