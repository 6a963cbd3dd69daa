//! What tells one cluster from another.

use aws_lc_rs::digest::{SHA256, digest};
use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use serde::{Deserialize, Serialize};

use crate::transport::Request;
use crate::{Cluster, Error, uid_of};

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
}

/// How a cluster relates to one that was seen earlier.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Likeness {
    /// It is that cluster, at whichever address.
    Same,
    /// It is another cluster at the same address.
    Rebuilt,
    /// It is at another address, and nothing shows that it is the same cluster.
    Other,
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
        Self { address: format!("{scheme}://{host}{port}{}", url.path().trim_end_matches('/')), uid: None, ca }
    }

    /// Compares only what both identities hold, so that gaining or losing the right to read `kube-system` does not look
    /// like another cluster.
    pub fn likeness(&self, earlier: &Self) -> Likeness {
        let agree = |ours: &Option<String>, theirs: &Option<String>| Some(ours.as_ref()? == theirs.as_ref()?);
        let is_same_address = self.address == earlier.address;
        match agree(&self.uid, &earlier.uid).or(agree(&self.ca, &earlier.ca)).unwrap_or(is_same_address) {
            true => Likeness::Same,
            false if is_same_address => Likeness::Rebuilt,
            false => Likeness::Other,
        }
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
    /// Which cluster this is.
    pub async fn identity(&self) -> Result<Identity, Error> {
        // Callers do not queue behind one request, as each would then wait out an unreachable server in turn.
        if let Some(identity) = self.shared.identity.get() {
            return Ok(identity.clone());
        }
        let uid = match self.json(&Request::get("/api/v1/namespaces/kube-system")).await {
            Ok(namespace) => Some(uid_of(&namespace).to_owned()).filter(|uid| !uid.is_empty()),
            Err(Error::Api(refusal)) if matches!(refusal.code, 403 | 404) => None,
            Err(error) => return Err(error),
        };
        let identity = Identity { uid, ..self.shared.configured_identity.clone() };
        Ok(self.shared.identity.get_or_init(async || identity).await.clone())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The three letters are the address, the UID and the CA. A dash stands for one that is not known.
    fn identity(letters: &str) -> Identity {
        let part = |index: usize| Some(letters[index..=index].to_owned()).filter(|letter| letter != "-");
        Identity { address: letters[..1].into(), uid: part(1), ca: part(2) }
    }

    #[test]
    fn like_is_compared_with_like() {
        for (earlier, now, expected) in [
            ("aaa", "bab", Likeness::Same),
            ("aaa", "b-a", Likeness::Same),
            ("a-a", "bba", Likeness::Same),
            ("aa-", "a-b", Likeness::Same),
            ("aaa", "aba", Likeness::Rebuilt),
            ("aaa", "a-b", Likeness::Rebuilt),
            ("aaa", "bba", Likeness::Other),
            ("a-a", "bbb", Likeness::Other),
            ("aa-", "b--", Likeness::Other),
        ] {
            assert_eq!(identity(now).likeness(&identity(earlier)), expected, "{earlier} {now}");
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
