//! `davit install-plugins`: copies the running binary to where Pulumi, Terraform and OpenTofu look for it.

mod cli_config;
mod host;
#[cfg(test)]
mod tests;

use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use host::Host;

const VERSION: &str = env!("CARGO_PKG_VERSION");
/// The provider's address in Terraform, which is also its path in a mirror.
const SOURCE: &str = "registry.terraform.io/davit/davit";

#[derive(Debug, thiserror::Error)]
enum Error {
    #[error("cannot tell where the plugins belong: set {0}")]
    NoHome(&'static str),
    #[error("cannot read davit's own binary: {0}")]
    OwnBinary(io::Error),
    #[error("cannot write {}: {cause}", path.display())]
    Write { path: PathBuf, cause: io::Error },
}

#[derive(Clone, Copy, PartialEq)]
enum Outcome {
    Installed,
    Replaced,
    Unchanged,
}

impl Outcome {
    fn describe(self, engines: &str, path: &Path) -> String {
        let verb = match self {
            Self::Installed => "installed",
            Self::Replaced => "replaced",
            Self::Unchanged => "already has",
        };
        format!("{engines}: {verb} {}", path.display())
    }
}

/// Runs the command. It prints last, so that a closed pipe cannot leave the work half done.
pub fn run() -> Result<(), Box<dyn std::error::Error>> {
    let binary = std::env::current_exe().and_then(fs::read).map_err(Error::OwnBinary)?;
    let mut report = Vec::new();
    let installed = install(&binary, &Host::current(), &mut report);
    let printed = report.iter().try_for_each(|text| writeln!(io::stdout(), "{text}"));
    installed?;
    Ok(printed?)
}

/// Adds to `report` what was done, and what is left for the user to do. One engine's failure does not stop the other.
fn install(binary: &[u8], host: &Host, report: &mut Vec<String>) -> Result<(), Error> {
    let pulumi = for_pulumi(binary, host, report);
    for_terraform(binary, host, report).and(pulumi)
}

fn for_pulumi(binary: &[u8], host: &Host, report: &mut Vec<String>) -> Result<(), Error> {
    let name = host.program("pulumi-resource-davit");
    let folder = host.pulumi_home()?.join("plugins").join(format!("resource-davit-v{VERSION}"));
    let plugin = folder.join(&name);
    report.push(place(binary, &plugin)?.describe("Pulumi", &plugin));
    // An interrupted `pulumi plugin install` leaves this mark, and Pulumi then ignores the plugin.
    let _ = fs::remove_file(folder.with_added_extension("partial"));

    if let Some(rival) = host.find_on_path(&name).filter(|path| !holds(path, binary)) {
        report.push(format!("Pulumi prefers {}, another build on PATH. Remove it.", rival.display()));
    }
    Ok(())
}

fn for_terraform(binary: &[u8], host: &Host, report: &mut Vec<String>) -> Result<(), Error> {
    let mirror = host.mirror()?;
    let mut provider = mirror.clone();
    provider.extend(SOURCE.split('/'));
    provider.extend([VERSION, &host.platform(), &host.program(&format!("terraform-provider-davit_v{VERSION}"))]);
    let outcome = place(binary, &provider)?;
    report.push(outcome.describe("Terraform and OpenTofu", &provider));

    let stale_locks = (outcome == Outcome::Replaced).then(|| lock_advice(&mirror));
    report.extend(stale_locks.into_iter().chain(cli_config::advice(host, &mirror)).map(|note| format!("\n{note}")));
    Ok(())
}

fn lock_advice(mirror: &Path) -> String {
    let flag = format!("-fs-mirror={}", mirror.display()).replace('\'', r"'\''");
    format!(
        "A .terraform.lock.hcl that holds the hash of the earlier build of {VERSION} rejects this one.\n\
         In each folder that has one, run this, or the same with terraform:\n\n  \
         tofu providers lock '{flag}' {SOURCE} && tofu init"
    )
}

/// Makes `path` a program of its own with this content. A link is replaced, as what it points to may go away.
fn place(binary: &[u8], path: &Path) -> Result<Outcome, Error> {
    let (found, is_same) = (fs::symlink_metadata(path).ok(), holds(path, binary));
    if is_same && found.as_ref().is_some_and(davit_os::is_executable) {
        return Ok(Outcome::Unchanged);
    }
    write_program(binary, path).map_err(|cause| Error::Write { path: path.into(), cause })?;
    Ok(if found.is_some() && !is_same { Outcome::Replaced } else { Outcome::Installed })
}

fn holds(path: &Path, binary: &[u8]) -> bool {
    fs::metadata(path).is_ok_and(|found| found.len() == binary.len() as u64)
        && fs::read(path).is_ok_and(|content| content == binary)
}

/// Writes under another name and renames: an engine never starts half a file, and a running copy is left alone.
fn write_program(binary: &[u8], path: &Path) -> io::Result<()> {
    let folder = path.parent().unwrap_or(path);
    fs::create_dir_all(folder)?;
    let mut builder = tempfile::Builder::new();
    if let Some(executable) = davit_os::permissions(0o755) {
        builder.permissions(executable);
    }
    let mut file = builder.prefix(".davit-").tempfile_in(folder)?;
    file.write_all(binary)?;
    file.as_file().sync_all()?;
    match file.into_temp_path().persist(path) {
        // Windows can move a running program but not replace it. It leaves the folder, all of which Terraform hashes.
        Err(refused) if cfg!(windows) && path.is_file() => {
            fs::rename(path, folder.with_added_extension("old"))?;
            Ok(refused.path.persist(path)?)
        }
        result => Ok(result?),
    }
}
