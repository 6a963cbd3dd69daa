//! One commit's files in a temporary folder, fetched by the user's own git with its configuration and logins.

use std::ffi::OsString;
use std::path::PathBuf;

use tempfile::TempDir;

use super::location::Location;
use crate::http::DOWNLOAD_TIMEOUT;
use crate::request::given;
use crate::{Auth, Error, program};

/// Git sets these for its hooks, and they would lead a run from such a hook into the user's own repository.
const REPOSITORY_VARIABLES: &[&str] = &[
    "GIT_DIR",
    "GIT_WORK_TREE",
    "GIT_INDEX_FILE",
    "GIT_COMMON_DIR",
    "GIT_OBJECT_DIRECTORY",
    "GIT_ALTERNATE_OBJECT_DIRECTORIES",
    "GIT_QUARANTINE_PATH",
    "GIT_SHALLOW_FILE",
    "GIT_NAMESPACE",
];
/// The files are the same on every machine, no hook runs, and nothing goes on in the background.
const SETTINGS: &[&str] = &[
    "core.autocrlf=false",
    "core.eol=lf",
    "core.fsmonitor=false",
    "core.hooksPath=/dev/null",
    "core.longpaths=true",
    // Git for Windows would write a link as a file that holds its target's name.
    "core.symlinks=true",
    "gc.auto=0",
    "maintenance.auto=false",
];
/// The login is in the environment, which other users cannot list as they can arguments.
const HELPER: &str = r#"!f() { printf 'username=%s\npassword=%s\n' "$DAVIT_GIT_USERNAME" "$DAVIT_GIT_PASSWORD"; }; f"#;
/// The user that GitLab wants beside a token. GitHub takes any.
const TOKEN_USER: &str = "oauth2";

pub(crate) struct Checkout {
    /// A real path, without links.
    pub root: PathBuf,
    pub commit: String,
    _scratch: TempDir,
}

struct Git {
    folder: PathBuf,
    settings: Vec<String>,
    variables: Vec<(&'static str, OsString)>,
    secrets: Vec<String>,
}

impl Checkout {
    pub async fn new(location: &Location, auth: &Auth) -> Result<Self, Error> {
        let scratch = program::scratch()?;
        let git = Git::new(&scratch, location, auth)?;
        let unwritable = |cause| Error::Unavailable(format!("cannot make a temporary folder: {cause}"));
        let tree = git.folder.join("tree");
        std::fs::create_dir(&tree).map_err(unwritable)?;
        git.run(&["init", "--quiet", "--template="]).await?;
        let commit = match git.fetch(location).await {
            // A fetch does not adopt the server's hash format as a clone does, and asking first would cost a connection.
            Err(error) if is_other_format(&error) => {
                let is_sha1 = git.run(&["rev-parse", "--show-object-format"]).await? == "sha1";
                let format = if is_sha1 { "--object-format=sha256" } else { "--object-format=sha1" };
                std::fs::remove_dir_all(git.folder.join("git")).map_err(unwritable)?;
                git.run(&["init", "--quiet", "--template=", format]).await?;
                git.fetch(location).await?
            }
            fetched => fetched?,
        };
        git.run(&["checkout", "--quiet", "--detach", &commit]).await?;
        Ok(Self { root: tree.canonicalize().map_err(unwritable)?, commit, _scratch: scratch })
    }
}

/// Whether git failed because the server names its objects by another hash. Each protocol has its own words for that.
fn is_other_format(error: &Error) -> bool {
    let message = error.to_string();
    ["mismatched algorithms", "object format"].iter().any(|words| message.contains(words))
}

impl Git {
    fn new(scratch: &TempDir, location: &Location, auth: &Auth) -> Result<Self, Error> {
        let folder = scratch.path().to_owned();
        let mut settings: Vec<_> = SETTINGS.iter().map(|setting| setting.to_string()).collect();
        // The repository lies beside the files, so that a chart at the top does not hold it.
        let mut variables: Vec<(_, OsString)> = vec![
            ("GIT_DIR", folder.join("git").into()),
            ("GIT_WORK_TREE", folder.join("tree").into()),
            ("GIT_TERMINAL_PROMPT", "0".into()),
            // `is_other_format` reads git's messages.
            ("LANGUAGE", "en".into()),
        ];
        let mut secrets = location.secrets.clone();
        if let Some(server) = location.web_server.as_ref().filter(|_| auth.has_login()) {
            let username = given(&auth.username).unwrap_or(TOKEN_USER);
            let password = given(&auth.token).map(str::trim).or(given(&auth.password)).unwrap_or_default();
            if [username, password].iter().any(|part| part.contains(char::is_control)) {
                return Err(Error::Invalid(
                    "a login for git cannot hold a line break or other control character".into(),
                ));
            }
            // The empty value disables the user's own credential helpers, which would otherwise store this login.
            settings.extend(["", HELPER].map(|helper| format!("credential.{server}.helper={helper}")));
            variables.extend([("DAVIT_GIT_USERNAME", username.into()), ("DAVIT_GIT_PASSWORD", password.into())]);
            secrets.push(password.into());
        }
        for (name, pem) in [
            ("GIT_SSL_CAINFO", &auth.ca_certificate),
            ("GIT_SSL_CERT", &auth.client_certificate),
            ("GIT_SSL_KEY", &auth.client_key),
        ] {
            variables.extend(program::pem_file(pem, &folder)?.map(|path| (name, path.into())));
        }
        variables.extend(auth.insecure.then(|| ("GIT_SSL_NO_VERIFY", "1".into())));
        Ok(Self { folder, settings, variables, secrets })
    }

    /// Returns the commit.
    async fn fetch(&self, Location { remote, reference, .. }: &Location) -> Result<String, Error> {
        let may_be_commit = reference.len() >= 4 && reference.bytes().all(|byte| byte.is_ascii_hexdigit());
        let fetched = match self.run(&["fetch", "--quiet", "--no-tags", "--depth=1", "--", remote, reference]).await {
            Ok(_) => "FETCH_HEAD",
            // No server resolves a shortened commit, and some hand out only the tips of their branches.
            Err(error) if may_be_commit && !is_other_format(&error) => {
                self.run(&["fetch", "--quiet", "--tags", "--", remote, "refs/heads/*:refs/remotes/origin/*"]).await?;
                reference
            }
            Err(error) => return Err(error),
        };
        let commit = self.run(&["rev-parse", "--verify", &format!("{fetched}^{{commit}}")]).await;
        commit.map_err(|error| error.during(&format!("the repository has no commit {reference}")))
    }

    async fn run(&self, arguments: &[&str]) -> Result<String, Error> {
        let mut command = program::command("git").map_err(Error::Unavailable)?;
        for name in REPOSITORY_VARIABLES {
            command.env_remove(name);
        }
        command.envs(self.variables.iter().cloned());
        command.args(self.settings.iter().flat_map(|setting| ["-c", setting])).args(arguments);
        let failed = |problem: String| Error::Unavailable(format!("git {} {problem}", arguments[0]));
        let output = program::run(command, "", 1 << 20, DOWNLOAD_TIMEOUT).await.map_err(failed)?;
        if !output.status.success() {
            let reason = program::quote(&String::from_utf8_lossy(&output.stderr), &self.secrets);
            return Err(failed(format!("failed: {reason}")));
        }
        Ok(String::from_utf8_lossy(&output.stdout).trim().to_owned())
    }
}
