//! Tests of the template language and of the functions on text, numbers and collections.

#[path = "suite/errors.rs"]
mod errors;
#[path = "suite/marks.rs"]
mod marks;
#[path = "suite/properties.rs"]
mod properties;
#[path = "suite/tables.rs"]
mod tables;

use davit_marks::{Marked, Marks};
use davit_template::{Engine, Error, Offline, Str, Value, limits};
use serde_json::json;

/// Runs a test on a thread with the stack that the crate asks for.
fn with_stack(test: impl FnOnce() + Send + 'static) {
    let thread = std::thread::Builder::new().stack_size(limits::STACK_SIZE).spawn(test).unwrap();
    thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic));
}

/// Typed input with secret and unknown parts.
fn marked_data() -> Value {
    let mut data = Marked::from(json!({
        "user": "admin", "password": "hunter2", "pin": 4711, "count": 1000000.0, "later": null,
        "snippet": "{{ \"hunter2\" }} {{ hunter2 }}", "db": {"host": "db", "password": "hunter2"},
    }));
    for pointer in ["/password", "/pin", "/snippet", "/db/password"] {
        data.mark(pointer, Marks::SECRET);
    }
    data.mark("/later", Marks::UNKNOWN);
    Value::from_marked(&data)
}

fn render_with(engine: &mut Engine, source: &str, data: &Value) -> Result<Str, Error> {
    engine.add("main", source)?;
    engine.render("main", data, &Offline::default())
}

fn render(source: &str) -> Result<Str, Error> {
    render_with(&mut Engine::new(), source, &marked_data())
}
