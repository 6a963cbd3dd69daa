//! How functions and methods are declared and called.

use std::cell::RefMut;

use davit_marks::Marks;

use crate::exec::Frame;
use crate::generated::Generated;
use crate::{Fault, Host, List, Map, Object, Shape, Str, Value};

/// What a function returns.
pub type Outcome = Result<Value, Fault>;

/// The Go type of a parameter. The executor checks arguments against it as Go does, before the function runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Type {
    /// `interface {}`
    Any,
    String,
    Bool,
    Int,
    Int64,
    Uint8,
    /// Go's `uint32`, which only a literal can be. It arrives as an `int64`.
    Uint32,
    Float,
    /// `[]byte`
    Bytes,
    /// `[]interface {}`
    List,
    /// `map[string]interface {}`
    Map,
    /// A value whose [`Value::type_name`] is this, such as `time.Time`. A pointer can also be nil.
    Named(&'static str),
    /// A named integer type such as `time.Duration`: such an object, or a literal, which arrives as an `int64`.
    NamedInt(&'static str),
}

impl Type {
    pub fn name(self) -> &'static str {
        match self {
            Self::Any => "interface {}",
            Self::String => "string",
            Self::Bool => "bool",
            Self::Int => "int",
            Self::Int64 => "int64",
            Self::Uint8 => "uint8",
            Self::Uint32 => "uint32",
            Self::Float => "float64",
            Self::Bytes => "[]uint8",
            Self::List => Shape::LIST.name,
            Self::Map => Shape::MAP.name,
            Self::Named(name) | Self::NamedInt(name) => name,
        }
    }

    /// Go's zero value of the type.
    pub fn zero(self) -> Value {
        match self {
            Self::Any | Self::Named(_) => Value::Nil,
            Self::String => Str::default().into(),
            Self::Bool => false.into(),
            Self::Int => Value::int(0),
            Self::Int64 | Self::Uint32 | Self::NamedInt(_) => Value::int64(0),
            Self::Uint8 => Value::Int(0, crate::IntKind::Uint8, Marks::NONE),
            Self::Float => 0.0.into(),
            Self::Bytes => Value::Bytes(Str::default()),
            Self::List => List::nil(Shape::LIST).into(),
            Self::Map => Map::nil(Shape::MAP).into(),
        }
    }
}

/// A template function, or a method of an [`Object`] or a [`Shape`].
///
/// ```
/// use davit_template::{Function, Type, Value};
///
/// static FUNCTIONS: &[Function] = &[
///     Function::new("size", &[Type::String], |call| Ok(Value::int(call.str(0).len() as i64))),
///     Function::new("pack", &[], |call| Ok(call.args().to_vec().into())).variadic(Type::Any).tracks_marks(),
/// ];
/// ```
///
/// By default the whole result gets every mark found anywhere in the arguments and the receiver, so a function that
/// knows nothing of marks cannot leak. If a function fails and an argument is unknown, the result is unknown.
#[derive(Clone, Copy)]
pub struct Function {
    pub(crate) name: &'static str,
    pub(crate) parameters: &'static [Type],
    pub(crate) rest: Option<Type>,
    pub(crate) tracks_marks: bool,
    pub(crate) run: fn(&Call<'_>) -> Outcome,
}

impl Function {
    pub const fn new(name: &'static str, parameters: &'static [Type], run: fn(&Call<'_>) -> Outcome) -> Self {
        Self { name, parameters, rest: None, tracks_marks: false, run }
    }

    /// Accepts any number of further arguments of one type.
    pub const fn variadic(mut self, rest: Type) -> Self {
        self.rest = Some(rest);
        self
    }

    /// Declares that the function itself puts the right marks on its result.
    pub const fn tracks_marks(mut self) -> Self {
        self.tracks_marks = true;
        self
    }
}

/// The arguments and surroundings of one call. The typed accessors are for parameters declared with that [`Type`];
/// for anything else they give the zero value.
pub struct Call<'a> {
    pub(crate) frame: &'a Frame<'a>,
    pub(crate) receiver: &'a Value,
    pub(crate) args: &'a [Value],
    pub(crate) empty: &'a Str,
}

impl<'a> Call<'a> {
    /// All arguments; a piped value is the last.
    pub fn args(&self) -> &'a [Value] {
        self.args
    }

    pub fn arg(&self, index: usize) -> &'a Value {
        self.args.get(index).unwrap_or(const { &Value::Nil })
    }

    pub fn str(&self, index: usize) -> &'a Str {
        match self.arg(index) {
            Value::Str(text) | Value::Bytes(text) => text,
            _ => self.empty,
        }
    }

    pub fn bool(&self, index: usize) -> bool {
        matches!(self.arg(index), Value::Bool(true, _))
    }

    pub fn int(&self, index: usize) -> i64 {
        match self.arg(index) {
            Value::Int(number, ..) => *number,
            Value::Object(object) => object.integer().map_or(0, |(number, _)| number),
            _ => 0,
        }
    }

    pub fn float(&self, index: usize) -> f64 {
        if let Value::Float(number, _) = self.arg(index) { *number } else { 0.0 }
    }

    pub fn list(&self, index: usize) -> &'a [Value] {
        self.arg(index).as_list().map_or(&[], |list| list)
    }

    pub fn map(&self, index: usize) -> Map {
        self.arg(index).as_map().map_or_else(|| Map::nil(Shape::MAP), |map| map.with_shape(Shape::MAP))
    }

    /// An argument that is an object of type `T`. Fails for a nil pointer.
    pub fn object<T: Object>(&self, index: usize) -> Result<&'a T, Fault> {
        self.arg(index).downcast().ok_or_else(|| Fault::safe("invalid memory address or nil pointer dereference"))
    }

    /// The value whose method this is; nil in a function.
    pub fn receiver(&self) -> &'a Value {
        self.receiver
    }

    /// The object whose method this is.
    pub fn this<T: Object>(&self) -> Result<&'a T, Fault> {
        self.receiver.downcast().ok_or_else(|| Fault::safe("method called on a value of another type"))
    }

    /// Every mark anywhere in the arguments and the receiver.
    pub fn marks(&self) -> Marks {
        self.args.iter().fold(self.receiver.marks(), |all, arg| all | arg.marks())
    }

    pub fn host(&self) -> &'a dyn Host {
        self.frame.host
    }

    /// The engine's store of generated values.
    pub fn generated(&self) -> RefMut<'a, Generated> {
        self.frame.engine.generated()
    }

    /// Records that an unknown may decide more than one scalar of the output, as when `toYaml` is given one.
    pub fn note_unknown_structure(&self) {
        self.frame.engine.note_unknown_structure();
    }

    /// Describes where this call is made. It is worked out on request.
    pub fn site(&self) -> CallSite {
        self.frame.site()
    }
}

/// Where a function is called, in terms that survive edits elsewhere in the chart. Marked text is left out of every
/// part, so that a site holds no secret and does not move when a secret, the clock or an unknown does.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct CallSite {
    /// The name given to [`Engine::render`](crate::Engine::render).
    pub file: String,
    /// The names of the open `include` and `template` calls, outermost first. A `tpl` call is `tpl`.
    pub includes: Vec<String>,
    /// The variables, such as `$password`, that the current action of each open template assigns, outermost first.
    pub variables: Vec<String>,
    /// The unfinished last line of each open output, such as `  password: `, outermost first.
    pub lines: Vec<String>,
    /// What each open `range` is at, outermost first: a map's key, or a list item's `name`, its own text if it is a
    /// scalar, or else its index.
    pub ranges: Vec<String>,
    /// The source of the innermost action, without its delimiters.
    pub action: String,
}
