//! One call about one resource, decoded.

use davit_marks::Marked;
use davit_release::{DriftStatus, Error, Home, ReleaseId, Report, text};
use prost_types::Struct;
use serde_json::json;
use tonic::Status;

use crate::context::{ChildId, Context, Planned};
use crate::failure::failed;
use crate::property::decode;
use crate::urn::Urn;

/// How the type token of a Chart ends, in davit's own package and in that of a chart.
pub const CHART_CLASS: &str = ":index:Chart";
pub const STAGE_TOKEN: &str = "davit:index:Stage";
/// The input in which a chart's child names its release. Every other input is the object itself.
pub const CONTROL: &str = "davit";
/// The input that holds a resource's cluster.
pub const HOME: &str = "__cluster";

pub enum Role {
    Stage,
    /// An object or a hook of a chart.
    Child,
    /// An object that the program declares itself.
    Standalone,
}

pub struct Resource<'a> {
    pub context: &'a Context,
    pub urn: &'a str,
    pub token: &'a str,
    pub name: &'a str,
    /// The new inputs, or for Read and Delete the stored ones.
    pub inputs: Marked,
    /// The cluster that came with `inputs`.
    pub home: Option<Home>,
    /// The stored outputs; empty on Create.
    pub outputs: Marked,
    pub report: Report,
}

/// Why a Create or an Update failed.
pub struct Failure {
    pub reason: String,
    /// The outputs to store, if the object exists all the same.
    pub outputs: Option<Marked>,
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self { reason: error.message, outputs: None }
    }
}

impl From<Status> for Failure {
    fn from(status: Status) -> Self {
        Self { reason: status.message().into(), outputs: None }
    }
}

/// What Read found: the inputs and the outputs to store.
pub type Refreshed = Option<(Marked, Marked)>;

/// Takes the cluster out of `inputs`, which leaves those that the rest of the provider knows.
pub fn take_home(inputs: &mut Marked) -> Option<Home> {
    Home::parse(text(&inputs.remove(HOME)?.value, ""))
}

impl<'a> Resource<'a> {
    pub fn new(
        context: &'a Context,
        urn: &'a str,
        inputs: Option<&Struct>,
        outputs: Option<&Struct>,
    ) -> Result<Self, Status> {
        let Urn { token, name } = Urn::parse(urn).map_err(failed)?;
        let (mut inputs, outputs) = (decode(inputs).map_err(failed)?, decode(outputs).map_err(failed)?);
        let home = take_home(&mut inputs);
        Ok(Self { context, urn, token, name, inputs, home, outputs, report: context.report(urn) })
    }

    pub fn role(&self) -> Role {
        match self.token {
            STAGE_TOKEN => Role::Stage,
            _ if self.inputs.value.get(CONTROL).is_some() => Role::Child,
            _ => Role::Standalone,
        }
    }

    pub fn release(&self) -> Option<ReleaseId> {
        let pointer = if self.token == STAGE_TOKEN { "/release" } else { "/davit/release" };
        ReleaseId::parse(text(&self.inputs.value, pointer))
    }

    pub fn owner(&self) -> &str {
        text(&self.outputs.value, "/owner")
    }

    /// The step that Construct planned for this child. There is none without the program, or in an offline preview.
    pub fn step(&self) -> Option<Planned> {
        self.context.registry().children.get(&self.child_id()?).cloned()
    }

    /// The step for a Diff. A refresh that runs the program diffs the stored inputs, with no Check, and takes no step.
    pub fn checked_step(&self) -> Option<Planned> {
        let id = self.child_id()?;
        self.step().filter(|_| self.context.registry().checked.contains(&id))
    }

    pub fn child_id(&self) -> Option<ChildId> {
        Some((self.release()?, self.token.to_owned(), self.name.to_owned()))
    }

    pub fn planned_step(&self) -> Result<Planned, Status> {
        self.step().ok_or_else(|| {
            failed("a chart's child must use the same provider as its chart; a transform cannot change that")
        })
    }

    /// The inputs as they were applied. After a refresh that found drift, the stored inputs hold the live values.
    pub fn applied_inputs(&self) -> Marked {
        self.outputs.part("/applied").unwrap_or_else(|| self.inputs.clone())
    }

    /// Stores drift in the inputs, so that the next Diff shows each field going back. `show` turns a manifest into inputs.
    pub fn refreshed(
        &self,
        drift_status: DriftStatus,
        mut outputs: Marked,
        show: impl FnOnce(&Marked) -> Marked,
    ) -> Refreshed {
        outputs.remove("applied");
        outputs.remove("drift");
        match drift_status {
            DriftStatus::Gone => None,
            DriftStatus::Unchanged => Some((self.applied_inputs(), outputs)),
            DriftStatus::Drifted { seen, paths } => {
                outputs.insert("applied", self.applied_inputs());
                outputs.insert("drift", json!(paths).into());
                Some((show(&seen), outputs))
            }
        }
    }
}
