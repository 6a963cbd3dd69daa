use tempfile::TempDir;

use super::*;

const BUILD: &[u8] = b"one build";
const BLOCK: &str = "provider_installation {\n  direct {}\n}\n";

/// A Linux machine with an empty home folder.
struct Machine {
    home: TempDir,
    host: Host,
}

impl Machine {
    /// Each variable names a path in the home folder.
    fn with(variables: &[(&'static str, &str)]) -> Self {
        let home = tempfile::tempdir().unwrap();
        let variables = variables.iter().map(|(name, path)| (*name, home.path().join(path).into())).collect();
        Self {
            host: Host { os: "linux", arch: "x86_64", home: Some(home.path().into()), account_home: None, variables },
            home,
        }
    }

    fn path(&self, path: &str) -> PathBuf {
        self.home.path().join(path.replace("VERSION", VERSION).replace("SOURCE", SOURCE))
    }

    fn write(&self, path: &str, content: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path(path).parent().unwrap()).unwrap();
        fs::write(self.path(path), content).unwrap();
    }

    fn read(&self, path: &str) -> Vec<u8> {
        fs::read(self.path(path)).unwrap_or_else(|error| panic!("{path}: {error}"))
    }

    fn install(&self, binary: &[u8]) -> String {
        let mut report = Vec::new();
        install(binary, &self.host, &mut report).unwrap();
        report.join("\n")
    }
}

const PLUGIN: &str = ".pulumi/plugins/resource-davit-vVERSION/pulumi-resource-davit";
const PROVIDER: &str = ".terraform.d/plugins/SOURCE/VERSION/linux_amd64/terraform-provider-davit_vVERSION";

#[test]
fn both_engines_get_a_copy_and_a_second_run_changes_nothing() {
    let machine = Machine::with(&[]);
    let report = machine.install(BUILD);
    assert_eq!((report.lines().count(), report.matches(": installed ").count()), (2, 2), "{report}");
    for path in [PLUGIN, PROVIDER] {
        assert_eq!(machine.read(path), BUILD);
        assert!(davit_os::is_executable(&fs::metadata(machine.path(path)).unwrap()));
        assert_eq!(fs::read_dir(machine.path(path).parent().unwrap()).unwrap().count(), 1);
    }
    assert_eq!(machine.install(BUILD), report.replace(": installed ", ": already has "));
}

#[test]
fn another_build_replaces_the_file_that_is_in_use_and_says_how_to_mend_locks() {
    let machine = Machine::with(&[]);
    machine.install(BUILD);
    let in_use = fs::File::open(machine.path(PROVIDER)).unwrap();
    let report = machine.install(b"two build");
    assert!(report.contains("OpenTofu: replaced") && report.contains("providers lock '-fs-mirror="), "{report}");
    assert_eq!(machine.read(PROVIDER), b"two build");
    assert_eq!(io::read_to_string(in_use).unwrap().as_bytes(), BUILD);
}

#[cfg(unix)]
#[test]
fn a_link_or_a_file_that_cannot_run_becomes_a_program() {
    let machine = Machine::with(&[]);
    machine.install(BUILD);
    fs::rename(machine.path(PLUGIN), machine.path("original")).unwrap();
    std::os::unix::fs::symlink(machine.path("original"), machine.path(PLUGIN)).unwrap();
    fs::remove_file(machine.path(PROVIDER)).unwrap();
    machine.write(PROVIDER, BUILD);
    assert!(!machine.install(BUILD).contains("lock"));
    for path in [PLUGIN, PROVIDER] {
        assert!(davit_os::is_executable(&fs::symlink_metadata(machine.path(path)).unwrap()), "{path}");
    }
}

#[test]
fn pulumi_home_is_honoured_and_the_mark_of_a_broken_install_goes() {
    let machine = Machine::with(&[("PULUMI_HOME", "elsewhere")]);
    let mark = "elsewhere/plugins/resource-davit-vVERSION.partial";
    machine.write(mark, "");
    machine.install(BUILD);
    assert_eq!(machine.read(&PLUGIN.replace(".pulumi", "elsewhere")), BUILD);
    assert!(!machine.path(mark).exists() && !machine.path(".pulumi").exists());
}

#[test]
fn only_pulumi_prefers_the_home_of_the_account() {
    let mut machine = Machine::with(&[]);
    machine.host.account_home = Some(machine.path("account"));
    machine.install(BUILD);
    assert_eq!(machine.read(&format!("account/{PLUGIN}")), BUILD);
    assert_eq!(machine.read(PROVIDER), BUILD);
}

#[test]
fn a_user_of_xdg_folders_gets_no_terraform_folder() {
    for (os, variable, mirror) in [
        ("linux", "XDG_CONFIG_HOME", ".local/share/terraform/plugins"),
        ("linux", "XDG_DATA_HOME", "xdg/terraform/plugins"),
        ("macos", "XDG_CONFIG_HOME", "Library/Application Support/io.terraform/plugins"),
    ] {
        let mut machine = Machine::with(&[(variable, "xdg")]);
        machine.host.os = os;
        machine.install(BUILD);
        assert!(machine.path(mirror).join(SOURCE).is_dir() && !machine.path(".terraform.d").exists(), "{mirror}");
        fs::create_dir(machine.path(".terraform.d")).unwrap();
        assert_eq!(machine.host.mirror().unwrap(), machine.path(".terraform.d/plugins"));
    }
}

#[test]
fn macos_and_windows_have_their_own_names() {
    let mut machine = Machine::with(&[("APPDATA", "Roaming")]);
    (machine.host.os, machine.host.arch) = ("macos", "aarch64");
    machine.install(BUILD);
    assert_eq!(machine.read(&PROVIDER.replace("linux_amd64", "darwin_arm64")), BUILD);

    (machine.host.os, machine.host.arch) = ("windows", "x86_64");
    machine.write("Roaming/tofu.rc", BLOCK);
    assert!(machine.install(BUILD).contains("tofu.rc has a provider_installation block"));
    assert_eq!(machine.read(&format!("{PLUGIN}.exe")), BUILD);
    let provider = "Roaming/terraform.d/plugins/SOURCE/VERSION/windows_amd64/terraform-provider-davit_vVERSION.exe";
    assert_eq!(machine.read(provider), BUILD);
}

#[test]
fn a_provider_installation_block_is_found_in_each_file_that_a_cli_reads() {
    let (xdg, named) = ([("XDG_CONFIG_HOME", "xdg")], [("TF_CLI_CONFIG_FILE", "named")]);
    for (variables, file, is_read) in [
        (&[][..], ".terraformrc", true),
        (&[], ".tofurc", true),
        (&[], ".terraform.d/mirrors.tfrc", true),
        (&[], ".terraform.d/mirrors.txt", false),
        (&xdg, "xdg/opentofu/tofurc", true),
        (&xdg, "xdg/opentofu/mirrors.tfrc", true),
        (&named, "named", true),
        (&named, ".terraformrc", false),
    ] {
        let machine = Machine::with(variables);
        machine.write(file, BLOCK);
        assert_eq!(machine.install(BUILD).contains("filesystem_mirror {"), is_read, "{file}");
        assert_eq!(machine.read(file), BLOCK.as_bytes());
    }
}

#[test]
fn only_a_real_block_that_lacks_the_mirror_needs_advice() {
    let machine = Machine::with(&[]);
    let advice = |config: &str| {
        machine.write(".tofurc", config);
        machine.install(BUILD).split_once("Add this").map(|(_, lines)| lines.to_owned())
    };
    let lines = advice(r#"credentials "a" { token = "hunter2//#" } provider_installation {}"#).unwrap();
    assert!(!lines.contains("hunter2"));
    assert!(advice(r#"{"provider_installation": [{"direct": {}}]}"#).is_some());
    assert_eq!(advice(&format!("provider_installation {{{lines}}}")), None);
    assert_eq!(advice("# provider_installation {}\n// provider_installation\n/*\nprovider_installation */"), None);
    assert_eq!(advice(r#"plugin_cache_dir = "/my provider_installation""#), None);
}

#[test]
fn another_build_on_path_is_pointed_out() {
    let machine = Machine::with(&[("PATH", "bin")]);
    machine.write("bin/pulumi-resource-davit", BUILD);
    assert!(!machine.install(BUILD).contains("on PATH"));
    assert!(machine.install(b"two build").contains("pulumi-resource-davit, another build on PATH"));
}

#[test]
fn a_failure_names_the_path_and_does_not_stop_the_other_engine() {
    let (mut machine, mut report) = (Machine::with(&[]), Vec::new());
    machine.write(".pulumi", "not a folder");
    let error = install(BUILD, &machine.host, &mut report).unwrap_err().to_string();
    assert!(error.starts_with(&format!("cannot write {}", machine.path(".pulumi").display())), "{error}");
    assert!(matches!(&report[..], [line] if line.contains("OpenTofu: installed")), "{report:?}");

    machine.host.home = None;
    let error = install(BUILD, &machine.host, &mut report).unwrap_err().to_string();
    assert_eq!(error, "cannot tell where the plugins belong: set HOME");
}
