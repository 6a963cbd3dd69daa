//! What can happen to a release, and how a seed chooses among it.

use std::fmt;

use fastrand::Rng;

use crate::chart::{KNOBS, Knob};

#[derive(Clone, Debug, PartialEq)]
pub struct History {
    /// Whether the steps come in Pulumi's order, and not in Terraform's.
    pub is_by_pulumi: bool,
    pub events: Vec<Event>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Event {
    Edit(Knob, u8),
    Up(Run),
    Destroy(Trouble),
    /// A person runs `davit rollback`.
    GoBack(Trouble),
    /// A person scales the workloads of this kind to three replicas.
    ScaleUp(&'static str),
    /// A person deletes the release's objects of this kind.
    Delete(&'static str),
    EditSettings,
    RotatePassword,
    LoseState,
    UninstallCopy,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Run {
    /// Whether `deleteData` is `["*"]`.
    pub has_consent: bool,
    pub rolls_back: bool,
    pub trouble: Trouble,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Trouble {
    #[default]
    None,
    /// The process ends after this many writes.
    Kill(u32),
    /// The answer to the write after this many is lost.
    Outage(u32),
    /// A policy refuses every write of this kind but a deletion, in dry runs too.
    Denial(&'static str),
    /// The pre hook scales the Deployments to zero.
    HookStopsPods,
    /// The pre hook deletes the ConfigMap `settings`.
    HookDeletesSettings,
}

impl History {
    pub fn draw(seed: u64) -> Self {
        let rng = &mut Rng::with_seed(seed);
        // A history turns only a few knobs, so that it turns the same one back and forth.
        let knobs: Vec<_> = (0..rng.usize(2..7)).map(|_| pick(rng, &KNOBS)).collect();
        let edit = |rng: &mut Rng, (knob, settings): (Knob, u8)| Event::Edit(knob, rng.u8(..settings));
        let mut events: Vec<_> = knobs.iter().map(|knob| edit(rng, *knob)).collect();
        for turn in 0..rng.usize(2..6) {
            let run = Run { has_consent: rng.u8(..5) == 0, rolls_back: rng.u8(..3) == 0, trouble: trouble(rng) };
            let is_calm = turn == 0 && rng.u8(..4) > 0;
            events.push(match rng.u8(..8) {
                _ if is_calm => Event::Up(Run { trouble: Trouble::None, ..run }),
                0 => Event::Destroy(run.trouble),
                _ => Event::Up(run),
            });
            if turn > 0 && rng.u8(..4) == 0 {
                events.push(Event::GoBack(if rng.bool() { trouble(rng) } else { Trouble::None }));
            }
            if rng.bool() {
                events.push(hand(rng));
            }
            for _ in 0..rng.usize(..4) {
                let knob = pick(rng, &knobs);
                events.push(edit(rng, knob));
            }
        }
        Self { is_by_pulumi: rng.bool(), events }
    }
}

fn pick<T: Copy>(rng: &mut Rng, all: &[T]) -> T {
    all[rng.usize(..all.len())]
}

fn trouble(rng: &mut Rng) -> Trouble {
    match rng.u8(..12) {
        0..4 => Trouble::Kill(rng.u32(..12)),
        4 => Trouble::Outage(rng.u32(..12)),
        5..7 => Trouble::Denial(pick(rng, &["Deployment", "StatefulSet", "Service", "Job"])),
        7 => Trouble::HookStopsPods,
        8 => Trouble::HookDeletesSettings,
        _ => Trouble::None,
    }
}

fn hand(rng: &mut Rng) -> Event {
    match rng.u8(..8) {
        0..3 => Event::ScaleUp(pick(rng, &["Deployment", "StatefulSet"])),
        3 => Event::Delete(pick(rng, &["Deployment", "Service", "ConfigMap"])),
        4 => Event::EditSettings,
        5 => Event::RotatePassword,
        6 => Event::LoseState,
        _ => Event::UninstallCopy,
    }
}

impl fmt::Display for History {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "  in {}'s order", if self.is_by_pulumi { "Pulumi" } else { "Terraform" })?;
        self.events.iter().try_for_each(|event| write!(f, "\n  {event:?}"))
    }
}
