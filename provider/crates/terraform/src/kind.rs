//! The provider's resource types.

use davit_schema::terraform::{self as schemas, Schema};

use crate::block::Block;
use crate::call::Failure;
use crate::proto::DynamicValue;

#[derive(Clone, Copy, PartialEq)]
pub enum Type {
    Chart,
    Object,
}

impl Type {
    pub const ALL: [Self; 2] = [Self::Chart, Self::Object];

    pub fn named(name: &str) -> Result<Self, Failure> {
        Self::ALL
            .into_iter()
            .find(|known| known.name() == name)
            .ok_or_else(|| Failure(format!("davit has no resource type {name}")))
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Chart => "davit_chart",
            Self::Object => "davit_object",
        }
    }

    /// The words for the resource with this `id` in a message.
    pub fn title(self, id: &str) -> String {
        match self {
            Self::Chart => format!("release {id}"),
            Self::Object => id.into(),
        }
    }

    pub fn schema(self) -> &'static Schema {
        match self {
            Self::Chart => crate::helm_release::schema(),
            Self::Object => schemas::object(),
        }
    }

    pub fn decode(self, value: &Option<DynamicValue>) -> Result<Option<Block>, Failure> {
        Ok(Block::decode(self.schema(), value.as_ref())?)
    }
}
