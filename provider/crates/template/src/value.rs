//! The values that templates work on, each with the Go type that it would have in Helm.

mod collections;
mod marked;

use std::any::Any;
use std::fmt;
use std::rc::Rc;

pub use collections::{List, Map, Shape};
use davit_marks::Marks;

use crate::{Function, Str, Text};

/// The text of [`Value::unknown`]. It is a plain YAML scalar, a DNS label and valid base64.
pub const UNKNOWN_STAND_IN: &str = "unknownvalue";

/// A Go value. Cloning is cheap, and the clones of a map are the same map.
#[derive(Clone, Default)]
pub enum Value {
    #[default]
    Nil,
    Bool(bool, Marks),
    /// A `uint64` keeps its bits.
    Int(i64, IntKind, Marks),
    Float(f64, Marks),
    Str(Str),
    /// A `[]byte`, such as the content of a file.
    Bytes(Str),
    List(List),
    Map(Map),
    Object(Rc<dyn Object>),
}

/// The Go type of an integer. Literals are `int`; Sprig's arithmetic and `--set` give `int64`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum IntKind {
    Int,
    Int64,
    /// A whole number of typed input. It is an `int64`, but also serves where a chart expects the `float64` that a
    /// values file would give: it compares with floats and takes verbs such as `%.0f`.
    Input,
    Uint8,
    Uint64,
}

impl IntKind {
    pub fn name(self) -> &'static str {
        match self {
            Self::Int => "int",
            Self::Int64 | Self::Input => "int64",
            Self::Uint8 => "uint8",
            Self::Uint64 => "uint64",
        }
    }

    /// The number that `bits` stands for in this type.
    pub fn widen(self, bits: i64) -> i128 {
        if self == Self::Uint64 { i128::from(bits.cast_unsigned()) } else { i128::from(bits) }
    }
}

/// A Go struct, a pointer to one, or a named number. Named maps and slices use a [`Shape`] instead.
pub trait Object: Any {
    /// What `%T` prints, such as `time.Time` or `*semver.Version`. A leading `*` makes it a pointer.
    fn type_name(&self) -> &'static str;

    /// The exported fields in the order of their declaration.
    fn fields(&self) -> Vec<(&'static str, Value)> {
        Vec::new()
    }

    /// One exported field. Worth overriding where [`Object::fields`] is costly.
    fn field(&self, name: &str) -> Option<Value> {
        self.fields().into_iter().find(|(field, _)| *field == name).map(|(_, value)| value)
    }

    /// The methods. Each finds the object with [`Call::this`](crate::Call::this).
    fn methods(&self) -> &'static [Function] {
        &[]
    }

    /// What Go's `String()` method returns, if the type has one. [`Object::marks`] are added to it.
    fn display(&self) -> Option<Str> {
        None
    }

    /// What an action prints. It differs from [`Object::display`] for a field whose `String()` takes a pointer.
    fn printed(&self) -> Option<Str> {
        self.display()
    }

    /// The number behind a named integer type such as `time.Duration` or `time.Month`.
    fn integer(&self) -> Option<(i64, IntKind)> {
        None
    }

    /// The plain value that Go's `json.Marshal` sees. Override it for field tags or a `MarshalJSON` method.
    fn to_json(&self) -> Value {
        match self.integer() {
            Some((number, kind)) => Value::Int(number, kind, Marks::NONE),
            None => Map::from_iter(self.fields()).into(),
        }
    }

    /// Marks on the whole object. They pass to its fields, its text and the results of its methods.
    fn marks(&self) -> Marks {
        Marks::NONE
    }
}

impl Value {
    /// A Go `int`.
    pub const fn int(number: i64) -> Self {
        Self::Int(number, IntKind::Int, Marks::NONE)
    }

    /// A Go `int64`.
    pub const fn int64(number: i64) -> Self {
        Self::Int(number, IntKind::Int64, Marks::NONE)
    }

    pub fn object(object: impl Object) -> Self {
        Self::Object(Rc::new(object))
    }

    /// The stand-in for a value, of any type, that is not known yet.
    pub fn unknown() -> Self {
        Str::marked(UNKNOWN_STAND_IN, Marks::UNKNOWN).into()
    }

    pub fn is_nil(&self) -> bool {
        matches!(self, Self::Nil)
    }

    /// Whether this is a scalar or an object that depends on an unknown. A list or map never is, though its items may.
    #[inline]
    pub fn is_unknown(&self) -> bool {
        self.own_marks().has(Marks::UNKNOWN)
    }

    pub fn as_str(&self) -> Option<&Str> {
        if let Self::Str(text) = self { Some(text) } else { None }
    }

    pub fn as_list(&self) -> Option<&List> {
        if let Self::List(list) = self { Some(list) } else { None }
    }

    pub fn as_map(&self) -> Option<&Map> {
        if let Self::Map(map) = self { Some(map) } else { None }
    }

    /// The object, if it is a `T`.
    pub fn downcast<T: Object>(&self) -> Option<&T> {
        let Self::Object(object) = self else { return None };
        let object = &**object as &dyn Any;
        object.downcast_ref().or_else(|| object.downcast_ref::<marked::MarkedObject>()?.inner.downcast())
    }

    /// What `if` makes of the value.
    pub fn is_true(&self) -> bool {
        match self {
            Self::Nil => false,
            Self::Bool(truth, _) => *truth,
            Self::Int(number, ..) => *number != 0,
            Self::Float(number, _) => *number != 0.0,
            Self::Str(text) | Self::Bytes(text) => !text.is_empty(),
            Self::List(list) => !list.is_empty(),
            Self::Map(map) => !map.is_empty(),
            Self::Object(object) => object.integer().is_none_or(|(number, _)| number != 0),
        }
    }

    /// What `%T` prints.
    pub fn type_name(&self) -> &'static str {
        match self {
            Self::Nil => "<nil>",
            Self::Bytes(_) => "[]uint8",
            Self::List(list) => list.shape().name,
            Self::Map(map) => map.shape().name,
            Self::Object(object) => object.type_name(),
            _ => self.kind_name(),
        }
    }

    /// The name of the value's `reflect.Kind`.
    pub fn kind_name(&self) -> &'static str {
        match self {
            Self::Nil => "invalid",
            Self::Bool(..) => "bool",
            Self::Int(_, kind, _) => kind.name(),
            Self::Float(..) => "float64",
            Self::Str(_) => "string",
            Self::Bytes(_) | Self::List(_) => "slice",
            Self::Map(_) => "map",
            Self::Object(object) if object.type_name().starts_with('*') => "ptr",
            Self::Object(object) => object.integer().map_or("struct", |(_, kind)| kind.name()),
        }
    }
}

impl fmt::Debug for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match crate::format::display(self) {
            Ok(text) => write!(f, "{}({})", self.type_name(), text.redacted()),
            Err(_) => write!(f, "{}(...)", self.type_name()),
        }
    }
}

impl From<bool> for Value {
    fn from(truth: bool) -> Self {
        Self::Bool(truth, Marks::NONE)
    }
}

impl From<f64> for Value {
    fn from(number: f64) -> Self {
        Self::Float(number, Marks::NONE)
    }
}

impl From<List> for Value {
    fn from(list: List) -> Self {
        Self::List(list)
    }
}

impl From<Vec<Value>> for Value {
    fn from(items: Vec<Value>) -> Self {
        Self::List(items.into())
    }
}

impl From<Map> for Value {
    fn from(map: Map) -> Self {
        Self::Map(map)
    }
}

macro_rules! from_text {
    ($($source:ty),*) => {$(
        impl From<$source> for Value {
            fn from(text: $source) -> Self {
                Self::Str(text.into())
            }
        }
    )*};
}

from_text!(Str, Text, &str, String, &[u8], Vec<u8>);
