//! Evaluates pipelines, operands and fields.

use davit_marks::Marks;

use super::{Frame, Running};
use crate::syntax::{Extent, Operand, Pipeline, Term};
use crate::{Function, Value};

/// What a command gives to the function or method at its head.
#[derive(Default)]
pub(super) struct Given<'a> {
    pub operands: &'a [Operand],
    /// The result of the command before, which may be no value.
    pub piped: Option<Option<Value>>,
}

impl Given<'_> {
    pub fn count(&self) -> usize {
        self.operands.len() + usize::from(self.piped.is_some())
    }
}

fn find_method(receiver: &Value, name: &[u8]) -> Option<&'static Function> {
    let methods = match receiver {
        Value::Map(map) => map.shape().methods,
        Value::List(list) => list.shape().methods,
        Value::Object(object) => object.methods(),
        _ => return None,
    };
    methods.iter().find(|method| method.name.as_bytes() == name)
}

impl<'a> Frame<'a> {
    pub(super) fn pipeline(&mut self, pipeline: &'a Pipeline, dot: Option<&Value>) -> Running<Option<Value>> {
        let (mut rest, mut piped) = (&*pipeline.operands, None);
        while let Some((head, tail)) = rest.split_first() {
            let operands;
            (operands, rest) = tail.split_at(head.arguments as usize);
            if matches!(head.term, Term::Literal(Value::Nil)) {
                return Err(self.error(head.at, "nil is not a command"));
            }
            piped = Some(self.operand(head, Given { operands, piped }, dot)?.filter(|value| !value.is_nil()));
        }
        let value = piped.flatten();
        for target in &pipeline.targets {
            self.assign(*target, value.clone())?;
        }
        Ok(value)
    }

    pub(super) fn operand(
        &mut self,
        operand: &'a Operand,
        given: Given<'a>,
        dot: Option<&Value>,
    ) -> Running<Option<Value>> {
        if operand.fields.is_empty() {
            return self.term(operand, given, dot);
        }
        let receiver = self.term(operand, Given::default(), dot)?;
        self.fields(operand, receiver, given, dot)
    }

    fn term(&mut self, operand: &'a Operand, given: Given<'a>, dot: Option<&Value>) -> Running<Option<Value>> {
        let at = operand.at;
        match &operand.term {
            Term::Function(function) => self.call(at, function, &Value::Nil, given, dot).map(Some),
            Term::ShortCircuit { stops_at } => self.short_circuit(at, *stops_at, given, dot),
            _ if given.count() > 0 => {
                Err(self.error(at, format!("can't give argument to non-function {}", self.quote(at))))
            }
            Term::Dot => Ok(dot.cloned()),
            Term::Literal(value) => Ok(Some(value.clone())),
            Term::Variable(variable) => Ok(self.variables[self.slot(*variable)?].clone()),
            Term::Pipeline(pipeline) => self.nested(at, |frame| frame.pipeline(pipeline, dot)),
            Term::UnusableNumber => Err(self.error(at, "number is complex or overflows int")),
        }
    }

    fn fields(
        &mut self,
        operand: &'a Operand,
        mut value: Option<Value>,
        mut given: Given<'a>,
        dot: Option<&Value>,
    ) -> Running<Option<Value>> {
        let source: &'a [u8] = &self.tree.source;
        let mut start = operand.fields.start() + 1;
        for name in source[start..operand.fields.end()].split(|byte| *byte == b'.') {
            let Some(receiver) = value else { return Ok(None) };
            let name_at = Extent::new(start, start + name.len());
            start = name_at.end() + 1;
            let given =
                if name_at.end() == operand.fields.end() { std::mem::take(&mut given) } else { Given::default() };
            value = Some(match (find_method(&receiver, name), &receiver) {
                (Some(method), _) => self.call(operand.at, method, &receiver, given, dot)?,
                (None, Value::Map(map)) if given.count() == 0 => {
                    map.get(name).unwrap_or_else(|| map.shape().item.zero())
                }
                (None, _) => self.other_field(operand.at, &receiver, name_at, given.count() > 0)?,
            });
        }
        Ok(value)
    }

    /// Reads a field that is neither a method nor a key of a map.
    fn other_field(&self, at: Extent, receiver: &Value, name: Extent, has_arguments: bool) -> Running<Value> {
        let field = match receiver {
            Value::Object(object) => object.field(&String::from_utf8_lossy(&self.tree.source[name.range()])),
            _ => None,
        };
        let message = match (field, receiver) {
            (Some(field), _) if !has_arguments => return Ok(field.with_marks(receiver.own_marks())),
            (None, _) if receiver.is_unknown() => {
                self.engine.note_inspection();
                return Ok(Value::unknown().with_marks(receiver.own_marks()));
            }
            (Some(_), _) | (_, Value::Map(_)) => format!("{} is not a method but has arguments", self.quote(name)),
            (_, Value::Nil) => format!("nil pointer evaluating interface {{}}.{}", self.quote(name)),
            _ => format!("can't evaluate field {} in type {}", self.quote(name), receiver.type_name()),
        };
        Err(self.error(at, message))
    }

    fn short_circuit(
        &mut self,
        at: Extent,
        stops_at: bool,
        given: Given<'a>,
        dot: Option<&Value>,
    ) -> Running<Option<Value>> {
        if given.count() == 0 {
            return Err(self.error(at, format!("wrong number of args for {}: want at least 1 got 0", self.quote(at))));
        }
        let (mut result, mut passed_unknown, mut stopped) = (None, false, false);
        for operand in given.operands {
            passed_unknown |= result.as_ref().is_some_and(Value::is_unknown);
            result = self.operand(operand, Given::default(), dot)?;
            stopped = result.as_ref().is_some_and(Value::is_true) == stops_at;
            if stopped {
                break;
            }
        }
        if !stopped && let Some(piped) = given.piped {
            passed_unknown |= result.as_ref().is_some_and(Value::is_unknown);
            result = piped;
        }
        // A known false operand settles an `and`, whatever the unknown before it turns out to be.
        let is_settled = !stops_at && !result.as_ref().is_some_and(Value::is_true);
        if passed_unknown && !is_settled {
            return Ok(Some(self.chosen_by(Marks::UNKNOWN, result.unwrap_or_default())));
        }
        Ok(result)
    }

    /// A value that a condition with `marks` chose among others. Only an unknown condition leaves a trace.
    pub fn chosen_by(&self, marks: Marks, value: Value) -> Value {
        if !marks.has(Marks::UNKNOWN) {
            return value;
        }
        if matches!(value, Value::List(_) | Value::Map(_)) {
            self.engine.note_guessed_truth();
            return value;
        }
        value.with_marks(Marks::UNKNOWN)
    }
}
