//! Expressions in CEL, the language of Kubernetes' own validation rules.

use std::collections::HashMap;
use std::sync::{Arc, LazyLock};

use cel::{Env, ExecutionError, IdedExpr, RuntimeOptions, extensions};
use serde_json::Value;

use crate::fields::one_line;

const LONGEST_SOURCE: usize = 4096;

/// The parser needs much stack for each level of nesting.
const DEEPEST: u16 = 24;

/// How many elements all the loops of one evaluation may visit.
const MOST_ITERATIONS: u64 = 100_000;

/// The crate counts iterations but not sizes. A value can double wherever one loop feeds the next, so this bounds its size.
const MOST_MAPS: usize = 4;

/// Both name the whole object: the first as in a CRD's rules, the second as in an admission policy.
const WHOLE_OBJECT: [&str; 2] = ["self", "object"];

/// Top-level fields that read as empty while the object lacks them, so that `has(status.phase)` has an answer.
const USUAL_FIELDS: [&str; 3] = ["metadata", "spec", "status"];

static ENVIRONMENT: LazyLock<Arc<Env>> = LazyLock::new(|| {
    let mut environment = Env::stdlib();
    environment.add_extension(extensions::strings).expect("the library is added once");
    environment.add_extension(extensions::sets).expect("the library is added once");
    environment.set_options(RuntimeOptions::default().with_max_iterations(MOST_ITERATIONS));
    Arc::new(environment)
});

/// Why an expression has no answer. Neither text quotes the object, which may be a Secret.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum NoAnswer {
    /// The object lacks something that it may yet get.
    NotYet(String),
    /// The expression is at fault.
    Faulty(String),
}

#[derive(Clone, Debug)]
pub(crate) struct Expression {
    source: String,
    program: Arc<IdedExpr>,
}

impl PartialEq for Expression {
    fn eq(&self, other: &Self) -> bool {
        self.source == other.source
    }
}

impl Expression {
    pub(crate) fn parse(source: &str) -> Result<Self, String> {
        if source.len() > LONGEST_SOURCE {
            return Err(format!("an expression may be {LONGEST_SOURCE} bytes long at most"));
        }
        let compact: String = source.split_whitespace().collect();
        if compact.matches(".map(").count() + compact.matches(".replace(").count() > MOST_MAPS {
            return Err(format!("an expression may call map and replace {MOST_MAPS} times at most"));
        }
        let program = ENVIRONMENT.parser().max_recursion_depth(DEEPEST).parse(source).map_err(|errors| match errors
            .errors
            .first()
        {
            Some(first) => format!("at line {}, column {}: {}", first.pos.0, first.pos.1, one_line(&first.msg)),
            None => "it is not CEL".into(),
        })?;
        Ok(Self { source: source.into(), program: Arc::new(program) })
    }

    pub(crate) fn holds(&self, object: &Value) -> Result<bool, NoAnswer> {
        match self.evaluate(object)? {
            cel::Value::Bool(answer) => Ok(answer),
            cel::Value::Null => Err(NoAnswer::NotYet("it gives null".into())),
            other => Err(NoAnswer::Faulty(format!("it must give true or false, but gives a {}", other.type_of()))),
        }
    }

    fn evaluate(&self, object: &Value) -> Result<cel::Value, NoAnswer> {
        let mut context = cel::Context::with_env(ENVIRONMENT.clone());
        let empty = Value::Object(Default::default());
        for name in self.program.references().variables() {
            let value = match object.get(name).filter(|value| !value.is_null()) {
                _ if WHOLE_OBJECT.contains(&name) => object,
                Some(value) => value,
                None if USUAL_FIELDS.contains(&name) => &empty,
                None => continue,
            };
            context.add_variable_from_value(name, converted(value));
        }
        context.resolve(&self.program).map_err(|error| self.explain(&error))
    }

    fn explain(&self, error: &ExecutionError) -> NoAnswer {
        match error {
            ExecutionError::NoSuchKey(key) if self.source.contains(key.as_str()) => {
                NoAnswer::NotYet(format!("there is no field {key}"))
            }
            ExecutionError::NoSuchKey(_) => NoAnswer::NotYet("a key is missing".into()),
            ExecutionError::IndexOutOfBounds(_) => NoAnswer::NotYet("a list is too short".into()),
            ExecutionError::DivisionByZero(_) | ExecutionError::RemainderByZero(_) => {
                NoAnswer::NotYet("it divides by zero".into())
            }
            ExecutionError::UndeclaredReference(name) if self.program.references().has_variable(name.as_str()) => {
                NoAnswer::NotYet(format!("the object has no top-level field {name}"))
            }
            ExecutionError::UndeclaredReference(name) => NoAnswer::Faulty(format!("there is no function {name}")),
            ExecutionError::IterationBudgetExceeded { limit } => {
                NoAnswer::Faulty(format!("it takes more than {limit} iterations"))
            }
            ExecutionError::NoSuchOverload(overload) => NoAnswer::Faulty(overload.to_string()),
            ExecutionError::FunctionError { function, .. } => {
                NoAnswer::NotYet(format!("{function} does not accept the value that it gets"))
            }
            _ => NoAnswer::Faulty("it mixes types that do not go together".into()),
        }
    }
}

/// Whole numbers are signed and a null field is absent, as in Kubernetes. The crate's own conversion does neither.
fn converted(value: &Value) -> cel::Value {
    match value {
        Value::Null => cel::Value::Null,
        Value::Bool(flag) => cel::Value::Bool(*flag),
        Value::Number(number) => {
            number.as_i64().map_or_else(|| cel::Value::Float(number.as_f64().unwrap_or_default()), cel::Value::Int)
        }
        Value::String(text) => text.as_str().into(),
        Value::Array(items) => items.iter().map(converted).collect::<Vec<_>>().into(),
        Value::Object(fields) => {
            let present = fields.iter().filter(|(_, field)| !field.is_null());
            present.map(|(name, field)| (name.clone(), converted(field))).collect::<HashMap<_, _>>().into()
        }
    }
}
