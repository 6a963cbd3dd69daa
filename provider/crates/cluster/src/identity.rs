//! What tells one cluster from another.

use std::collections::BTreeMap;

use aws_lc_rs::digest::{SHA256, digest};
use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use futures::future::try_join;
use serde::{Deserialize, Serialize};

use crate::reference::segment;
use crate::transport::Request;
use crate::{Cluster, Error, lock, uid_of};

/// 96 bits tell certificates apart, and keep the state small.
const FINGERPRINT_BYTES: usize = 12;

/// A cluster as one user sees it. State files hold it, so a new field needs a default.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Identity {
    /// The API server's URL without any credentials. Gateways tell their clusters apart by the path.
    pub address: String,
    /// The UID of the namespace `kube-system`, if the user may read it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub uid: Option<String>,
    /// A digest of the certificates that the connection trusts, unless it trusts the system's.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ca: Option<String>,
    /// For a user who may not read `kube-system`: the UIDs of the resource's namespace and of the ConfigMap that
    /// Kubernetes keeps in it, by their kinds.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub landmarks: BTreeMap<String, String>,
}

impl Identity {
    pub(crate) fn configured(config: &kube::Config) -> Self {
        let url = &config.cluster_url;
        let (scheme, host) = (url.scheme_str().unwrap_or("https"), url.host().unwrap_or_default().to_lowercase());
        let port = url.port_u16().filter(|port| *port != if scheme == "http" { 80 } else { 443 });
        let port = port.map(|port| format!(":{port}")).unwrap_or_default();
        let ca = config.root_cert.clone().filter(|certificates| !certificates.is_empty()).map(|mut certificates| {
            certificates.sort();
            URL_SAFE_NO_PAD.encode(&digest(&SHA256, &certificates.concat()).as_ref()[..FINGERPRINT_BYTES])
        });
        Self { address: format!("{scheme}://{host}{port}{}", url.path().trim_end_matches('/')), ca, ..Self::default() }
    }

    /// Whether this is shown to be the cluster that was seen `earlier`.
    ///
    /// A gateway serves many clusters under one CA, and a tunnel under one address, so neither proves much.
    pub fn is_same_as(&self, earlier: &Self) -> bool {
        let agree = |ours: &Option<String>, theirs: &Option<String>| Some(ours.as_ref()? == theirs.as_ref()?);
        agree(&self.uid, &earlier.uid).unwrap_or_else(|| match earlier.landmarks.is_empty() {
            true => self.address == earlier.address && agree(&self.ca, &earlier.ca) != Some(false),
            false => earlier.landmarks.iter().any(|(kind, uid)| self.landmarks.get(kind) == Some(uid)),
        })
    }
}

impl std::fmt::Display for Identity {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match (&self.uid, &self.ca) {
            (Some(uid), _) => write!(formatter, "{} (kube-system UID {uid})", self.address),
            (None, Some(ca)) => write!(formatter, "{} (CA {ca})", self.address),
            (None, None) => formatter.write_str(&self.address),
        }
    }
}

impl Cluster {
    /// Which cluster this is, for a resource in `namespace`. The landmarks are read if `kube-system` may not be, or if
    /// the `earlier` identity has nothing else to compare.
    pub async fn identity(&self, namespace: &str, earlier: Option<&Identity>) -> Result<Identity, Error> {
        let mut identity = self.own_identity().await?;
        let needs_landmarks =
            identity.uid.is_none() || earlier.is_some_and(|it| it.uid.is_none() && !it.landmarks.is_empty());
        if needs_landmarks && !namespace.is_empty() {
            let known = lock(&self.shared.landmarks).get(namespace).cloned();
            identity.landmarks = match known {
                Some(known) => known,
                None => self.landmarks(namespace).await?,
            };
        }
        Ok(identity)
    }

    async fn landmarks(&self, namespace: &str) -> Result<BTreeMap<String, String>, Error> {
        let path = format!("/api/v1/namespaces/{}", segment(namespace)?);
        let (own, map) =
            try_join(self.uid_at(path.clone()), self.uid_at(format!("{path}/configmaps/kube-root-ca.crt"))).await?;
        let found =
            [("Namespace", own), ("ConfigMap", map)].into_iter().filter_map(|(kind, uid)| Some((kind.into(), uid?)));
        let found: BTreeMap<_, _> = found.collect();
        // The run may yet make the namespace.
        if !found.is_empty() {
            lock(&self.shared.landmarks).insert(namespace.into(), found.clone());
        }
        Ok(found)
    }

    async fn uid_at(&self, path: String) -> Result<Option<String>, Error> {
        match self.json(&Request::get(path)).await {
            Ok(object) => Ok(Some(uid_of(&object).to_owned()).filter(|uid| !uid.is_empty())),
            Err(Error::Api(refusal)) if matches!(refusal.code, 403 | 404) => Ok(None),
            Err(error) => Err(error),
        }
    }

    pub(crate) async fn own_identity(&self) -> Result<Identity, Error> {
        // Callers do not queue behind one request, as each would then wait out an unreachable server in turn.
        if let Some(identity) = self.shared.identity.get() {
            return Ok(identity.clone());
        }
        let uid = self.uid_at("/api/v1/namespaces/kube-system".into()).await?;
        let identity = Identity { uid, ..self.shared.configured_identity.clone() };
        Ok(self.shared.identity.get_or_init(async || identity).await.clone())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The letters are the address, the UID, the CA and the namespace's UID. A dash stands for one that is not known.
    fn identity(letters: &str) -> Identity {
        let part = |index: usize| Some(letters[index..=index].to_owned()).filter(|letter| letter != "-");
        let landmarks = part(3).map(|uid| ("Namespace".into(), uid)).into_iter().collect();
        Identity { address: letters[..1].into(), uid: part(1), ca: part(2), landmarks }
    }

    #[test]
    fn the_strongest_evidence_decides() {
        for (earlier, now, expected) in [
            ("aaa-", "bab-", true),
            ("aaa-", "aba-", false),
            ("aaa-", "a-aa", true),
            ("aaa-", "a-b-", false),
            ("aa--", "a-b-", true),
            ("a-a-", "b-a-", false),
            ("a-aa", "b-ba", true),
            ("a-aa", "a-ab", false),
            ("a-aa", "a-a-", false),
            ("a-aa", "abaa", true),
        ] {
            assert_eq!(identity(now).is_same_as(&identity(earlier)), expected, "{earlier} {now}");
        }
    }

    #[test]
    fn an_address_has_one_spelling_and_no_password() {
        for (url, address) in [
            ("https://API.example.com:443/", "https://api.example.com"),
            ("https://me:hunter2@example.com:6443", "https://example.com:6443"),
            ("https://example.com/k8s/clusters/one/?token=hunter2", "https://example.com/k8s/clusters/one"),
        ] {
            assert_eq!(Identity::configured(&kube::Config::new(url.parse().unwrap())).address, address);
        }
    }
}
