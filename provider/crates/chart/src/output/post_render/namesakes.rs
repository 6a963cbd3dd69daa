//! Gets hooks that share a name with another hook or object through a program that refuses such input, as kustomize does.
//!
//! Each further hook of a name has a run of its own, in which it takes the place of the first. Every run has all other
//! objects too, because a patch fails if its target is missing.

use std::collections::HashMap;

use davit_marks::{Marked, child, remove};
use serde_json::Value as Json;

use super::with_source;
use crate::{Error, Manifest};

/// Tells the hooks that a later run is for from all else that it prints. It comes off again afterwards.
const TURN: &str = "davit.dev/post-render-turn";

/// What `run` makes of `manifests` in turns, or `None` if no hook shares its name.
pub fn in_turns(
    manifests: &[&Manifest],
    run: impl Fn(Vec<Json>) -> Result<Vec<Marked>, Error>,
) -> Option<Result<Vec<Marked>, Error>> {
    let turns = turns(manifests);
    let last = turns.iter().copied().max().filter(|last| *last > 0)?;
    let of_turn = |turn: usize| manifests.iter().zip(&turns).filter(move |(_, it)| **it == turn).map(|(it, _)| *it);
    let all = || {
        let mut printed = run(of_turn(0).map(with_source).collect())?;
        for turn in 1..=last {
            let others = of_turn(0).filter(|other| of_turn(turn).all(|hook| name(hook) != name(other)));
            let hooks = of_turn(turn).map(with_source).map(|mut hook| {
                hook["metadata"]["annotations"][TURN] = "true".into();
                hook
            });
            for mut object in run(others.map(with_source).chain(hooks).collect())? {
                if remove(&mut object.value, &child("/metadata/annotations", TURN)).is_some() {
                    printed.push(object);
                }
            }
        }
        Ok(printed)
    };
    Some(all())
}

/// The namespace does not count, since the program may set it.
fn name(manifest: &Manifest) -> (Option<&str>, Option<&str>) {
    let object = &manifest.object.value;
    (object["kind"].as_str(), object["metadata"]["name"].as_str())
}

/// For each manifest, the run that is for it. All ordinary objects are in the first.
fn turns(manifests: &[&Manifest]) -> Vec<usize> {
    let mut taken: HashMap<_, usize> =
        manifests.iter().filter(|it| it.hook.is_none()).map(|it| (name(it), 1)).collect();
    let mut turns = vec![0; manifests.len()];
    for (turn, hook) in turns.iter_mut().zip(manifests).filter(|(_, it)| it.hook.is_some()) {
        let count = taken.entry(name(hook)).or_default();
        (*turn, *count) = (*count, *count + 1);
    }
    turns
}
