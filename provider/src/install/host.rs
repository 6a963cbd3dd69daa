//! Where the engines keep their plugins and settings on each operating system.

use std::collections::HashMap;
use std::env;
use std::ffi::{OsStr, OsString};
use std::fs;
use std::path::PathBuf;

use super::Error;

/// What those places depend on. `os` and `arch` are spelt as in [`env::consts`].
pub struct Host {
    pub os: &'static str,
    pub arch: &'static str,
    pub home: Option<PathBuf>,
    /// The home folder in the user database, which `HOME` need not name.
    pub account_home: Option<PathBuf>,
    pub variables: HashMap<&'static str, OsString>,
}

const VARIABLES: [&str; 7] =
    ["APPDATA", "PATH", "PULUMI_HOME", "TERRAFORM_CONFIG", "TF_CLI_CONFIG_FILE", "XDG_CONFIG_HOME", "XDG_DATA_HOME"];

impl Host {
    pub fn current() -> Self {
        let variables = VARIABLES.into_iter().filter_map(|name| Some((name, env::var_os(name)?))).collect();
        Self {
            os: env::consts::OS,
            arch: env::consts::ARCH,
            home: env::home_dir(),
            account_home: davit_os::account_home(),
            variables,
        }
    }

    /// The file name of a program.
    pub fn program(&self, name: &str) -> String {
        format!("{name}{}", if self.is_windows() { ".exe" } else { "" })
    }

    pub fn find_on_path(&self, file_name: &str) -> Option<PathBuf> {
        env::split_paths(self.variables.get("PATH")?).map(|folder| folder.join(file_name)).find(|path| path.is_file())
    }

    /// `OS_ARCH`, in Go's spelling.
    pub fn platform(&self) -> String {
        let arch = match self.arch {
            "x86_64" => "amd64",
            "aarch64" => "arm64",
            "x86" => "386",
            other => other,
        };
        format!("{}_{arch}", if self.os == "macos" { "darwin" } else { self.os })
    }

    /// Pulumi asks the user database before it looks at `HOME`. The two differ in many CI containers.
    pub fn pulumi_home(&self) -> Result<PathBuf, Error> {
        let account = || Some(self.account_home.as_ref()?.join(".pulumi"));
        self.variable("PULUMI_HOME").or_else(account).map_or_else(|| self.in_home(".pulumi"), Ok)
    }

    /// A filesystem mirror that both Terraform and OpenTofu search unasked.
    pub fn mirror(&self) -> Result<PathBuf, Error> {
        let usual = self.terraform_folder()?;
        // OpenTofu stops reading its XDG folders, credentials included, as soon as ~/.terraform.d exists.
        let uses_xdg = ["XDG_CONFIG_HOME", "XDG_DATA_HOME"].iter().any(|name| self.variable(name).is_some());
        let folder = if self.is_windows() || usual.exists() || !uses_xdg {
            usual
        } else if self.os == "macos" {
            self.in_home("Library/Application Support/io.terraform")?
        } else {
            let data = self.variable("XDG_DATA_HOME").filter(|path| path.is_absolute());
            data.map_or_else(|| self.in_home(".local/share"), Ok)?.join("terraform")
        };
        Ok(folder.join("plugins"))
    }

    /// The files from which Terraform or OpenTofu would read its own settings, if they exist.
    pub fn cli_config_files(&self) -> Vec<PathBuf> {
        if let Some(only) = self.variable("TF_CLI_CONFIG_FILE").or_else(|| self.variable("TERRAFORM_CONFIG")) {
            return vec![only];
        }
        let Ok(usual) = self.terraform_folder() else { return Vec::new() };
        let names = if self.is_windows() { ["terraform.rc", "tofu.rc"] } else { [".terraformrc", ".tofurc"] };
        let mut files = Vec::from(names.map(|name| usual.with_file_name(name)));
        let xdg = self.variable("XDG_CONFIG_HOME").filter(|_| !self.is_windows()).map(|path| path.join("opentofu"));
        if !files.iter().any(|file| file.exists()) {
            files.extend(xdg.as_ref().map(|folder| folder.join("tofurc")));
        }
        let folder = xdg.filter(|_| !usual.exists()).unwrap_or(usual);
        let is_config = |name: &str| name.ends_with(".tfrc") || name.ends_with(".tfrc.json");
        let entries = fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path());
        files.extend(entries.filter(|path| path.file_name().and_then(OsStr::to_str).is_some_and(is_config)));
        files
    }

    fn terraform_folder(&self) -> Result<PathBuf, Error> {
        if self.is_windows() {
            return Ok(self.variable("APPDATA").ok_or(Error::NoHome("APPDATA"))?.join("terraform.d"));
        }
        self.in_home(".terraform.d")
    }

    fn in_home(&self, path: &str) -> Result<PathBuf, Error> {
        let home = self.home.as_ref().filter(|home| !home.as_os_str().is_empty());
        Ok(home.ok_or(Error::NoHome(if self.is_windows() { "USERPROFILE" } else { "HOME" }))?.join(path))
    }

    fn variable(&self, name: &str) -> Option<PathBuf> {
        self.variables.get(name).filter(|value| !value.is_empty()).map(PathBuf::from)
    }

    fn is_windows(&self) -> bool {
        self.os == "windows"
    }
}
