//! The machine and the user's account on it.

use std::path::PathBuf;

/// The home folder in the user database, which `HOME` need not name. On Windows the two do not differ.
pub fn account_home() -> Option<PathBuf> {
    #[cfg(unix)]
    {
        use uzers::os::unix::UserExt;

        let account = uzers::get_user_by_uid(uzers::get_current_uid())?;
        Some(account.home_dir().to_owned()).filter(|home| home.is_absolute())
    }
    #[cfg(windows)]
    None
}

pub fn host_name() -> Option<String> {
    #[cfg(target_os = "linux")]
    return Some(std::fs::read_to_string("/proc/sys/kernel/hostname").ok()?.trim().to_owned());
    #[cfg(not(target_os = "linux"))]
    sysinfo::System::host_name().ok()
}

/// macOS starts a program with a limit of 256 open files, and each watch and each call in flight takes one.
pub fn raise_open_file_limit() {
    #[cfg(target_os = "macos")]
    let _ = rlimit::increase_nofile_limit(10_240);
}
