//! Reading and adding marks, and conversion to and from marked JSON.

use std::collections::BTreeMap;

use davit_marks::{Marked, Marks};
use foldhash::{HashSet, HashSetExt};
use serde_json::Value as Json;

use crate::limits::MAX_VALUE_DEPTH;
use crate::{Fault, Function, IntKind, List, Map, Object, Str, Value};

impl Value {
    /// The marks of a scalar or an object. Lists and maps have none of their own.
    #[inline]
    pub fn own_marks(&self) -> Marks {
        match self {
            Self::Bool(_, marks) | Self::Int(_, _, marks) | Self::Float(_, marks) => *marks,
            Self::Str(text) | Self::Bytes(text) => text.marks(),
            Self::Object(object) => object.marks(),
            Self::Nil | Self::List(_) | Self::Map(_) => Marks::NONE,
        }
    }

    /// Every mark anywhere in the value, keys included. This walks all of a list or map.
    #[inline]
    pub fn marks(&self) -> Marks {
        if self.has_parts() { self.marks_of_parts() } else { self.own_marks() }
    }

    fn has_parts(&self) -> bool {
        matches!(self, Self::List(_) | Self::Map(_) | Self::Object(_))
    }

    fn marks_of_parts(&self) -> Marks {
        let (mut all, mut pending, mut seen) = (Marks::NONE, vec![self.clone()], HashSet::new());
        // An object's fields are made on demand. Holding on to them keeps their addresses from being used again.
        let mut visited = Vec::new();
        while let Some(value) = pending.pop() {
            all |= value.own_marks();
            let mut visit = |key_marks: Marks, part: &Self| {
                all |= key_marks | part.own_marks();
                if part.has_parts() {
                    pending.push(part.clone());
                }
            };
            match &value {
                Self::List(list) if seen.insert(list.address()) => {
                    list.iter().for_each(|item| visit(Marks::NONE, item));
                }
                Self::Map(map) if seen.insert(map.address()) => {
                    map.borrow().iter().for_each(|(key, item)| visit(key.marks(), item));
                }
                Self::Object(object) => object.fields().iter().for_each(|(_, field)| visit(Marks::NONE, field)),
                _ => {}
            }
            visited.push(value);
        }
        all
    }

    /// The value with `marks` on every scalar and key. Lists and maps are copied, unless there is nothing to add.
    #[inline]
    pub fn with_marks(self, marks: Marks) -> Self {
        if marks.is_empty() { self } else { self.marked_copy(marks, &mut BTreeMap::new(), 0) }
    }

    /// `copies` has the lists and maps met so far, so that shared and circular parts stay so.
    fn marked_copy(&self, marks: Marks, copies: &mut BTreeMap<usize, Self>, depth: usize) -> Self {
        match self {
            Self::Nil if marks.has(Marks::UNKNOWN) => Self::unknown().with_marks(marks),
            Self::Nil => Self::Nil,
            Self::Bool(truth, own) => Self::Bool(*truth, *own | marks),
            Self::Int(number, kind, own) => Self::Int(*number, *kind, *own | marks),
            Self::Float(number, own) => Self::Float(*number, *own | marks),
            Self::Str(text) => Self::Str(text.with_marks(marks)),
            Self::Bytes(text) => Self::Bytes(text.with_marks(marks)),
            Self::Object(object) if object.marks() | marks == object.marks() => self.clone(),
            Self::Object(object) => Self::object(MarkedObject {
                inner: self.clone(),
                object: object.clone(),
                marks: marks | object.marks(),
            }),
            Self::List(list) if list.is_empty() => self.clone(),
            Self::Map(map) if map.is_nil() => self.clone(),
            // Nothing can print or encode a value this deep, so nothing is lost by cutting it off.
            _ if depth > MAX_VALUE_DEPTH => Self::Nil,
            Self::List(list) => copies.get(&list.address()).cloned().unwrap_or_else(|| {
                let items = list.iter().map(|item| item.marked_copy(marks, copies, depth + 1)).collect();
                let copy = Self::List(List::new(list.shape(), items));
                copies.insert(list.address(), copy.clone());
                copy
            }),
            Self::Map(map) => copies.get(&map.address()).cloned().unwrap_or_else(|| {
                let copy = Map::new().with_shape(map.shape());
                copies.insert(map.address(), copy.clone().into());
                for (key, item) in map.borrow().iter() {
                    copy.insert(key.with_marks(marks), item.marked_copy(marks, copies, depth + 1));
                }
                copy.into()
            }),
        }
    }

    /// Converts typed input: whole numbers become `int64`, and marks pass down to the scalars (not to the keys).
    /// An unknown part becomes [`Value::unknown`], unless it is a string that brings its own stand-in.
    pub fn from_marked(input: &Marked) -> Self {
        from_json(&input.value, &input.marks, &mut String::new(), Marks::NONE)
    }

    /// Converts to JSON as Go's `json.Marshal` would. A string with any marked part is marked as a whole. A marked
    /// key marks its map, since a pointer to the entry would spell the key out.
    ///
    /// Fails if the value nests deeper than [`MAX_VALUE_DEPTH`].
    pub fn to_marked(&self) -> Result<Marked, Fault> {
        let mut output = Marked::default();
        output.value = to_json(self, &mut output, &mut String::new(), 0)?;
        Ok(output)
    }
}

/// Runs `visit` with `pointer` extended by `key`.
fn descend<T>(pointer: &mut String, key: &str, visit: impl FnOnce(&mut String) -> T) -> T {
    let length = pointer.len();
    pointer.push_str(&davit_marks::child("", key));
    let result = visit(pointer);
    pointer.truncate(length);
    result
}

fn from_json(json: &Json, places: &BTreeMap<String, Marks>, pointer: &mut String, inherited: Marks) -> Value {
    let marks = inherited | places.get(pointer.as_str()).copied().unwrap_or_default();
    let mut part = |key: &str, json| descend(pointer, key, |pointer| from_json(json, places, pointer, marks));
    match json {
        Json::String(text) if !text.is_empty() => Str::marked(text, marks).into(),
        _ if marks.has(Marks::UNKNOWN) => Value::unknown().with_marks(marks),
        Json::Null => Value::Nil,
        Json::Bool(truth) => Value::Bool(*truth, marks),
        Json::String(text) => Str::marked(text, marks).into(),
        Json::Number(number) => {
            // Engines send every number as a float, which holds whole numbers exactly up to 2^53.
            let float = number.as_f64().unwrap_or_default();
            let whole = (float.fract() == 0.0 && float.abs() <= 2f64.powi(53)).then_some(float as i64);
            number
                .as_i64()
                .or(whole)
                .map_or(Value::Float(float, marks), |whole| Value::Int(whole, IntKind::Input, marks))
        }
        Json::Array(items) => {
            List::from_iter(items.iter().enumerate().map(|(at, item)| part(&at.to_string(), item))).into()
        }
        Json::Object(fields) => Map::from_iter(fields.iter().map(|(key, item)| (key.as_str(), part(key, item)))).into(),
    }
}

fn to_json(value: &Value, output: &mut Marked, pointer: &mut String, depth: usize) -> Result<Json, Fault> {
    use base64::Engine as _;

    Fault::check_depth(depth)?;
    output.mark(pointer.as_str(), value.own_marks());
    Ok(match value {
        Value::Nil => Json::Null,
        Value::Bool(truth, _) => (*truth).into(),
        Value::Int(bits, IntKind::Uint64, _) => bits.cast_unsigned().into(),
        Value::Int(number, ..) => (*number).into(),
        Value::Float(number, _) if number.fract() == 0.0 && number.abs() <= 2f64.powi(53) => (*number as i64).into(),
        Value::Float(number, _) => (*number).into(),
        Value::Str(text) => text.lossy().into(),
        Value::Bytes(bytes) => base64::engine::general_purpose::STANDARD.encode(bytes).into(),
        Value::Object(object) => to_json(&object.to_json(), output, pointer, depth + 1)?,
        Value::List(list) if list.is_nil() => Json::Null,
        Value::Map(map) if map.is_nil() => Json::Null,
        Value::List(list) => {
            let mut items = Vec::with_capacity(list.len());
            for (at, item) in list.iter().enumerate() {
                items.push(descend(pointer, &at.to_string(), |pointer| to_json(item, output, pointer, depth + 1))?);
            }
            items.into()
        }
        Value::Map(map) => {
            let mut fields = serde_json::Map::new();
            for (key, item) in map.borrow().iter() {
                let name = key.lossy();
                let json = if key.is_marked() {
                    output.mark(pointer.as_str(), key.marks() | item.marks());
                    to_json(item, &mut Marked::default(), &mut String::new(), depth + 1)?
                } else {
                    descend(pointer, &name, |pointer| to_json(item, output, pointer, depth + 1))?
                };
                fields.insert(name.into_owned(), json);
            }
            fields.into()
        }
    })
}

/// An object that came out of a function with marked arguments.
pub(super) struct MarkedObject {
    pub(super) inner: Value,
    object: std::rc::Rc<dyn Object>,
    marks: Marks,
}

impl Object for MarkedObject {
    fn type_name(&self) -> &'static str {
        self.object.type_name()
    }

    fn fields(&self) -> Vec<(&'static str, Value)> {
        self.object.fields().into_iter().map(|(name, field)| (name, field.with_marks(self.marks))).collect()
    }

    fn field(&self, name: &str) -> Option<Value> {
        Some(self.object.field(name)?.with_marks(self.marks))
    }

    fn methods(&self) -> &'static [Function] {
        self.object.methods()
    }

    fn display(&self) -> Option<Str> {
        Some(self.object.display()?.with_marks(self.marks))
    }

    fn printed(&self) -> Option<Str> {
        Some(self.object.printed()?.with_marks(self.marks))
    }

    fn integer(&self) -> Option<(i64, IntKind)> {
        self.object.integer()
    }

    fn to_json(&self) -> Value {
        self.object.to_json().with_marks(self.marks)
    }

    fn marks(&self) -> Marks {
        self.marks
    }
}
