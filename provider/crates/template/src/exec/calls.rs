//! Calls functions and methods: Go's checks on the arguments, and the rule that carries marks to the result.

use davit_marks::{Marks, SHORTEST_SECRET};
use foldhash::HashSet;

use super::eval::Given;
use super::{Frame, Running};
use crate::error::Cause;
use crate::syntax::{Extent, Operand, Term};
use crate::{Call, Error, ErrorKind, Fault, Function, IntKind, Span, Type, Value, format};

/// Whether Go would pass `value` to a parameter of type `wanted`.
fn is_assignable(value: &Value, wanted: Type) -> bool {
    match (wanted, value) {
        (Type::Any, _) | (Type::String, Value::Str(_)) | (Type::Bool, Value::Bool(..)) => true,
        (Type::Map, Value::Map(map)) => map.shape().item == Type::Any,
        (Type::List, Value::List(list)) => list.shape().item == Type::Any,
        (Type::Named(name), _) => value.type_name() == name || value.type_name().strip_prefix('*') == Some(name),
        _ => value.type_name() == wanted.name(),
    }
}

fn can_be_nil(wanted: Type) -> bool {
    matches!(wanted, Type::Any | Type::Map | Type::List | Type::Bytes) || wanted.name().starts_with('*')
}

/// Checks a computed argument.
fn checked(value: Option<Value>, wanted: Type) -> Result<Value, String> {
    match value {
        Some(value) if is_assignable(&value, wanted) => Ok(value),
        Some(Value::Int(number, IntKind::Input, marks)) if wanted == Type::Float => {
            Ok(Value::Float(number as f64, marks))
        }
        // The caller sees the mismatch and makes the result unknown.
        Some(value) if value.is_unknown() => Ok(value),
        Some(value) => {
            let found = if value.is_nil() { Type::Any.name() } else { value.type_name() };
            Err(format!("wrong type for value; expected {}; got {found}", wanted.name()))
        }
        None if can_be_nil(wanted) => Ok(wanted.zero()),
        None => Err(format!("invalid value; expected {}", wanted.name())),
    }
}

/// Converts a literal, which like a Go constant takes the type of its parameter.
fn converted(literal: &Value, wanted: Type) -> Result<Value, String> {
    let whole = match literal {
        Value::Int(number, ..) => Some(*number),
        Value::Float(number, _) if number.fract() == 0.0 && number.abs() < 2f64.powi(63) => Some(*number as i64),
        _ => None,
    };
    let marks = literal.own_marks();
    match (wanted, whole) {
        _ if is_assignable(literal, wanted) => Ok(literal.clone()),
        _ if literal.is_nil() && can_be_nil(wanted) => Ok(wanted.zero()),
        (Type::Float, Some(number)) => Ok(Value::Float(number as f64, marks)),
        (Type::Int, Some(number)) => Ok(Value::Int(number, IntKind::Int, marks)),
        (Type::Int64 | Type::NamedInt(_), Some(number)) => Ok(Value::Int(number, IntKind::Int64, marks)),
        (Type::Uint32, Some(number @ 0..)) => Ok(Value::Int((number as u32).into(), IntKind::Int64, marks)),
        (Type::Uint8, Some(number @ 0..)) => Ok(Value::Int((number as u8).into(), IntKind::Uint8, marks)),
        _ => Err(format!("expected {}; found {literal:?}", wanted.name())),
    }
}

impl Function {
    fn parameter(&self, index: usize) -> Type {
        self.parameters.get(index).copied().or(self.rest).unwrap_or(Type::Any)
    }
}

impl<'a> Frame<'a> {
    pub(super) fn call(
        &mut self,
        at: Extent,
        function: &Function,
        receiver: &Value,
        given: Given<'a>,
        dot: Option<&Value>,
    ) -> Running<Value> {
        let (wanted, count) = (function.parameters.len(), given.count());
        if count < wanted || (count > wanted && function.rest.is_none()) {
            let (name, at_least) = (function.name, if function.rest.is_some() { "at least " } else { "" });
            return Err(self.error(at, format!("wrong number of args for {name}: want {at_least}{wanted} got {count}")));
        }
        let first = self.arguments.len();
        for (index, operand) in given.operands.iter().enumerate() {
            let argument = self.argument(operand, function.parameter(index), dot)?;
            self.arguments.push(argument);
        }
        if let Some(piped) = given.piped {
            let argument = checked(piped, function.parameter(count - 1)).map_err(|message| self.error(at, message))?;
            self.arguments.push(argument);
        }
        let call = Call { frame: self, receiver, args: &self.arguments[first..], empty: self.engine.empty_text() };
        let result = apply(function, &call).map_err(|fault| {
            let inputs: Vec<Value> = call.args.iter().chain([receiver]).cloned().collect();
            self.failed_call(at, function.name, fault, &inputs)
        });
        if result.as_ref().is_ok_and(Value::is_unknown) && !keeps_emptiness(function.name, call.args) {
            self.engine.note_inspection();
        }
        self.arguments.truncate(first);
        result
    }

    fn argument(&mut self, operand: &'a Operand, wanted: Type, dot: Option<&Value>) -> Running<Value> {
        let argument = match &operand.term {
            Term::Literal(literal) => converted(literal, wanted),
            _ => checked(self.operand(operand, Given::default(), dot)?, wanted),
        };
        argument.map_err(|message| self.error(operand.at, message))
    }

    #[cold]
    pub(super) fn failed_call(&self, at: Extent, name: &str, fault: Fault, inputs: &[Value]) -> Box<Error> {
        match *fault.0 {
            Cause::Template(mut error) => {
                error.trace.push(self.location(at));
                Box::new(error)
            }
            Cause::Refused(message) => {
                Box::new(Error { kind: ErrorKind::Refused, message, trace: vec![self.location(at)] })
            }
            Cause::Message(_) if inputs.iter().any(|input| input.marks().has(Marks::HIDDEN)) => {
                self.error(at, format!("error calling {name}: the reason is withheld because an argument is [secret]"))
            }
            Cause::Message(message) if let Some(input) = inputs.iter().find(|input| may_quote(&message, input)) => {
                let source = input.marks().stand_in();
                self.error(at, format!("error calling {name}: the reason may quote {source}, and shows only if `publicValues` lists that"))
            }
            Cause::Message(message) | Cause::Safe(message) => {
                self.error(at, format!("error calling {name}: {message}"))
            }
        }
    }
}

/// Whether `message` has a stretch in common with an `input` from the values.
fn may_quote(message: &str, input: &Value) -> bool {
    if !input.marks().has(Marks::FROM_VALUES) {
        return false;
    }
    let Ok(text) = format::to_text(input) else { return true };
    let length = text.len().clamp(1, SHORTEST_SECRET);
    let stretches: HashSet<_> = message.as_bytes().windows(length).collect();
    text.windows(length).any(|stretch| stretches.contains(stretch))
}

/// Whether the truth of what a function makes of an unknown depends on no more than whether that is empty.
fn keeps_emptiness(function: &str, arguments: &[Value]) -> bool {
    const FUNCTIONS: &str = "all and any b64enc cat coalesce default empty first include indent last lower nindent not \
        or print printf quote required sha1sum sha256sum squote ternary toString trim trimAll trimPrefix trimSuffix \
        trunc upper urlquery";
    let is_empty_text = |argument: &Value| argument.as_str().is_some_and(|text| text.is_empty());
    match function {
        "eq" | "ne" => arguments.len() == 2 && arguments.iter().any(is_empty_text),
        // These only pass on an unknown that a known map holds under a known key.
        "get" | "index" | "dig" => !arguments.iter().any(Value::is_unknown),
        _ => FUNCTIONS.split(' ').any(|known| known == function),
    }
}

/// Runs a function and marks its result. This is the one place that makes secrecy the default.
fn apply(function: &Function, call: &Call<'_>) -> Result<Value, Fault> {
    let own_marks = call.args.iter().fold(call.receiver.own_marks(), |all, arg| all | arg.own_marks());
    let has_unknown = own_marks.has(Marks::UNKNOWN);
    if has_unknown && call.args.iter().enumerate().any(|(index, arg)| !is_assignable(arg, function.parameter(index))) {
        // The function, such as `merge`, might have changed the map.
        if function.parameter(0) == Type::Map && call.arg(0).as_map().is_some() {
            call.frame.engine.note_guessed_branch();
        }
        return Ok(Value::unknown().with_marks(own_marks));
    }
    let result = match (function.run)(call) {
        Ok(result) => result,
        Err(fault) if has_unknown && matches!(*fault.0, Cause::Message(_) | Cause::Safe(_)) => {
            return Ok(Value::unknown().with_marks(own_marks));
        }
        Err(fault) => return Err(fault),
    };
    match &result {
        Value::Str(text) => Fault::check_size(text.len())?,
        Value::List(list) => Fault::check_items(list.len())?,
        _ => {}
    }
    call.frame.engine.budget.check()?;
    if function.tracks_marks {
        return Ok(result);
    }
    let mut marks = call.marks();
    if marks.has(Marks::GENERATED) && !call.args.iter().all(is_wholly_generated) {
        marks |= Marks::BLENDED;
    }
    // Not even the size of a list or map made from an unknown is known.
    let has_unknown_size = marks.has(Marks::UNKNOWN) && matches!(result, Value::List(_) | Value::Map(_));
    Ok(if has_unknown_size { Value::unknown() } else { result }.with_marks(marks))
}

fn is_wholly_generated(value: &Value) -> bool {
    match value.as_str() {
        Some(text) => Span::generate_all_of(text.spans(), text, 0..text.len()),
        None => value.own_marks().has(Marks::GENERATED),
    }
}
