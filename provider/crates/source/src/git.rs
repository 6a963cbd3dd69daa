//! Charts in git repositories.

mod checkout;
mod location;

use std::path::{Path, PathBuf};

pub(crate) use location::{Location, is_git};

use crate::confinement::inside;
use crate::local::Local;
use crate::{Auth, Error, blocking};
use checkout::Checkout;

/// Reads the chart at the location, or with a `name` the one of that name there. Returns the commit too.
pub(crate) async fn read(
    location: &Location,
    name: Option<String>,
    auth: &Auth,
    keyring: Option<PathBuf>,
) -> Result<(Local, String), Error> {
    let (checkout, inner) = (Checkout::new(location, auth).await?, location.path.clone());
    blocking(move || {
        let read = || {
            let path = inside(&checkout.root.join(inner), &checkout.root)?;
            let path = name.map_or(Ok(path.clone()), |name| find(&path, &name, &checkout.root))?;
            Local::in_checkout(&path, &checkout.root, keyring.as_deref())
        };
        // The temporary folder means nothing to the user.
        let local = read().map_err(|error| error.reworded(|text| text.replace(&*checkout.root.to_string_lossy(), ".")));
        Ok((local?, checkout.commit.clone()))
    })
    .await?
}

/// As for helm-git, a repository's charts are its folder itself and the folders in it.
fn find(folder: &Path, name: &str, root: &Path) -> Result<PathBuf, Error> {
    let mut children: Vec<_> = std::fs::read_dir(folder).into_iter().flatten().flatten().map(|it| it.path()).collect();
    children.sort_by_key(|child| (!child.ends_with(name), child.clone()));
    let name_in = |chart: &Path| {
        let bytes = std::fs::read(inside(&chart.join("Chart.yaml"), root).ok()?).ok()?;
        Some(davit_yaml::decode(&bytes).and_then(|text| davit_yaml::to_json(&text)).ok()?["name"] == name)
    };
    // A folder of that name is chosen even if its Chart.yaml is broken, so that loading it reports the real error.
    let is_it =
        |chart: &PathBuf| name_in(chart).unwrap_or_else(|| chart.ends_with(name) && chart.join("Chart.yaml").exists());
    let found = std::iter::once(folder.to_owned()).chain(children).find(is_it);
    found.ok_or_else(|| Error::Unavailable(format!("{} has no chart named {name:?}", folder.display())))
}
