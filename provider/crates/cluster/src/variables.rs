//! The `KUBE_*` variables, by which users of Terraform's Helm provider name a cluster and sign in to it.

use std::path::PathBuf;

use crate::connection::given;
use crate::{Connection, Error};

/// Reads variables, and notes which of them are set.
struct Reader<F> {
    lookup: F,
    used: Vec<&'static str>,
}

impl<F: Fn(&str) -> Option<String>> Reader<F> {
    fn read(&mut self, name: &'static str) -> Option<String> {
        (self.lookup)(name).filter(|value| !value.is_empty()).inspect(|_| self.used.push(name))
    }

    fn fill(&mut self, setting: &mut Option<String>, name: &'static str) {
        if given(setting).is_none() {
            *setting = self.read(name);
        }
    }

    fn files(&mut self) -> Option<(&'static str, Vec<PathBuf>)> {
        let (many, one) = ("KUBE_CONFIG_PATHS", "KUBE_CONFIG_PATH");
        let listed = self.read(many).map(|list| (many, std::env::split_paths(&list).collect()));
        listed.or_else(|| self.read(one).map(|path| (one, vec![path.into()])))
    }

    /// Takes the spellings of Go's `ParseBool`.
    fn flag(&mut self, name: &'static str) -> Result<Option<bool>, Error> {
        match self.read(name).map(|value| value.to_ascii_lowercase()).as_deref() {
            None => Ok(None),
            Some("1" | "t" | "true") => Ok(Some(true)),
            Some("0" | "f" | "false") => Ok(Some(false)),
            Some(_) => Err(Error::Config(format!("${name} must be true or false"))),
        }
    }
}

impl Connection {
    /// Fills in from the variables what the settings leave open. `lookup` gives a variable's value.
    ///
    /// Variables may have been set for another cluster. So they never redirect a cluster that the settings name, and
    /// their credentials go only to a cluster that they name themselves.
    pub fn with_variables(mut self, lookup: impl Fn(&str) -> Option<String>) -> Result<Self, Error> {
        if self.kubeconfig.is_some() || self.config_paths.is_some() || self.host.is_some() {
            return Ok(self);
        }
        let mut reader = Reader { lookup, used: Vec::new() };
        // A context is only a name, and the variables may say in which files to look it up, as `$KUBECONFIG` does.
        self.environment.files = reader.files();
        if given(&self.context).is_none() {
            self.host = reader.read("KUBE_HOST");
            let has_files = self.environment.files.is_some();
            if has_files || self.host.is_none() {
                self.context = reader.read("KUBE_CTX");
                self.environment.context_cluster = reader.read("KUBE_CTX_CLUSTER");
                self.environment.context_user = reader.read("KUBE_CTX_AUTH_INFO");
            }
            if has_files || self.host.is_some() {
                self.fill_access(&mut reader)?;
            }
        }
        self.environment.used = reader.used;
        Ok(self)
    }

    /// The variables for the CA and for `insecure` are ignored if the settings give a CA. Those for credentials are
    /// ignored if the settings give any credential, so that two logins are never mixed.
    fn fill_access(&mut self, reader: &mut Reader<impl Fn(&str) -> Option<String>>) -> Result<(), Error> {
        reader.fill(&mut self.proxy_url, "KUBE_PROXY_URL");
        reader.fill(&mut self.tls_server_name, "KUBE_TLS_SERVER_NAME");
        if given(&self.cluster_ca_certificate).is_none() {
            self.cluster_ca_certificate = reader.read("KUBE_CLUSTER_CA_CERT_DATA");
            if self.insecure.is_none() {
                self.insecure = reader.flag("KUBE_INSECURE")?;
            }
        }
        let credentials = [&self.token, &self.client_certificate, &self.client_key];
        if self.exec.is_none() && credentials.into_iter().all(|setting| given(setting).is_none()) {
            self.token = reader.read("KUBE_TOKEN");
            self.client_certificate = reader.read("KUBE_CLIENT_CERT_DATA");
            self.client_key = reader.read("KUBE_CLIENT_KEY_DATA");
            self.environment.username = reader.read("KUBE_USER");
            self.environment.password = reader.read("KUBE_PASSWORD");
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The names are written without their `KUBE_`.
    fn used(settings: &Connection, set: &str) -> String {
        let lookup = |name: &str| set.split(' ').any(|it| name == format!("KUBE_{it}")).then(|| "1".to_owned());
        settings.clone().with_variables(lookup).unwrap().environment.used.join(" ").replace("KUBE_", "")
    }

    #[test]
    fn settings_win_and_credentials_go_only_to_a_cluster_that_the_variables_name() {
        let (none, some) = (Connection::default, || Some("given".to_owned()));
        let all = "CONFIG_PATH HOST CTX PROXY_URL INSECURE TOKEN";
        for (settings, set, expected) in [
            (none(), all, all),
            (Connection { kubeconfig: some(), ..none() }, all, ""),
            (Connection { config_paths: Some(Vec::new()), ..none() }, all, ""),
            (Connection { tls_server_name: some(), ..none() }, "HOST TLS_SERVER_NAME", "HOST"),
            (Connection { host: some(), ..none() }, all, ""),
            (Connection { context: some(), ..none() }, all, "CONFIG_PATH"),
            (Connection { token: some(), ..none() }, "HOST TOKEN USER CLIENT_KEY_DATA", "HOST"),
            (Connection { insecure: Some(false), ..none() }, "HOST INSECURE", "HOST"),
            (Connection { cluster_ca_certificate: some(), ..none() }, "HOST INSECURE CLUSTER_CA_CERT_DATA", "HOST"),
            (Connection { proxy_url: some(), ..none() }, "HOST PROXY_URL", "HOST"),
            (none(), "TOKEN INSECURE PROXY_URL CTX", "CTX"),
            (none(), "HOST CTX CTX_CLUSTER", "HOST"),
            (none(), "CONFIG_PATH CONFIG_PATHS", "CONFIG_PATHS"),
        ] {
            assert_eq!(used(&settings, set), expected, "{set}");
        }
    }
}
