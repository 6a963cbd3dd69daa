//! The process that started this one.

/// Its command line, which is empty if the system does not show it.
#[cfg(target_os = "linux")]
pub fn parent_arguments() -> Vec<String> {
    let line = std::fs::read(format!("/proc/{}/cmdline", std::os::unix::process::parent_id())).unwrap_or_default();
    String::from_utf8_lossy(&line).split_terminator('\0').map(Into::into).collect()
}

/// Its command line, which is empty if the system does not show it.
#[cfg(not(target_os = "linux"))]
pub fn parent_arguments() -> Vec<String> {
    with_parent(|parent| parent.cmd().iter().map(|word| word.to_string_lossy().into_owned()).collect())
        .unwrap_or_default()
}

/// The file that it runs.
#[cfg(target_os = "linux")]
pub fn parent_program() -> Option<std::path::PathBuf> {
    std::fs::read_link(format!("/proc/{}/exe", std::os::unix::process::parent_id())).ok()
}

/// The file that it runs.
#[cfg(not(target_os = "linux"))]
pub fn parent_program() -> Option<std::path::PathBuf> {
    with_parent(|parent| parent.exe().map(Into::into)).flatten()
}

/// Its id and when it started, which no other process of this boot shares.
#[cfg(target_os = "linux")]
pub fn parent_identity() -> Option<String> {
    const START_TIME_AFTER_NAME: usize = 19;

    let id = std::os::unix::process::parent_id();
    let stat = std::fs::read_to_string(format!("/proc/{id}/stat")).ok()?;
    Some(format!("{id}-{}", stat.rsplit_once(')')?.1.split_whitespace().nth(START_TIME_AFTER_NAME)?))
}

/// Its id and when it started, which no other process of this boot shares.
#[cfg(not(target_os = "linux"))]
pub fn parent_identity() -> Option<String> {
    with_parent(|parent| format!("{}-{}", parent.pid(), parent.start_time()))
}

/// Resolves when it has died, which gives this process another parent.
#[cfg(unix)]
pub fn parent_gone() -> impl Future<Output = ()> {
    use std::os::unix::process::parent_id;

    const PROBE_INTERVAL: std::time::Duration = std::time::Duration::from_millis(200);

    let first = parent_id();
    async move {
        while parent_id() == first {
            tokio::time::sleep(PROBE_INTERVAL).await;
        }
    }
}

/// Resolves when it has died. A parent that cannot be watched counts as alive.
#[cfg(windows)]
pub fn parent_gone() -> impl Future<Output = ()> {
    let (tell, ended) = tokio::sync::oneshot::channel();
    std::thread::spawn(move || tell.send(with_parent(sysinfo::Process::wait).flatten()));
    async move {
        if !matches!(ended.await, Ok(Some(_))) {
            std::future::pending().await
        }
    }
}

#[cfg(not(target_os = "linux"))]
fn with_parent<T>(read: impl FnOnce(&sysinfo::Process) -> T) -> Option<T> {
    use sysinfo::{Pid, ProcessRefreshKind, ProcessesToUpdate, System, UpdateKind};

    fn look_up(system: &mut System, id: Pid) -> Option<&sysinfo::Process> {
        let wanted = ProcessRefreshKind::nothing().with_cmd(UpdateKind::Always).with_exe(UpdateKind::Always);
        system.refresh_processes_specifics(ProcessesToUpdate::Some(&[id]), false, wanted);
        system.process(id)
    }

    let mut system = System::new().ok()?;
    let parent = look_up(&mut system, Pid::from_u32(std::process::id()))?.parent()?;
    look_up(&mut system, parent).map(read)
}

#[cfg(test)]
mod tests {
    use std::process::Command;

    const NAME: &str = "parent::tests::a_child_reads_its_parents_arguments";

    #[test]
    fn a_child_reads_its_parents_arguments() {
        // The test starts itself twice, so that the last process has a parent whose arguments are known.
        let arguments = ["--exact", NAME, "--skip", "two words"];
        let depth = std::env::var("DAVIT_TEST_DEPTH").unwrap_or_default();
        if depth.len() == 2 {
            return assert_eq!(super::parent_arguments()[1..], arguments);
        }
        let mut child = Command::new(std::env::current_exe().unwrap());
        let output = child.args(arguments).env("DAVIT_TEST_DEPTH", depth + "x").output().unwrap();
        let printed = String::from_utf8_lossy(&output.stdout);
        assert!(output.status.success() && printed.contains("1 passed"), "{printed}");
    }
}
