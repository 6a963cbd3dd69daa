//! Executes the statements of a template.
//!
//! Go tells a nil interface, such as a missing key of a map, from the absence of any value, which is what a
//! pipeline makes of nil. Only the former refuses to have its fields read. Here the latter is `None`.

mod calls;
mod eval;
mod site;
mod turn;

use std::rc::Rc;

use davit_marks::Marks;

use crate::limits::{MAX_EXECUTION_DEPTH, MAX_INCLUDE_DEPTH};
use crate::memory::Held;
use crate::syntax::{Arm, Extent, Node, Parsed, Pipeline, Tree, Variable};
use crate::{Engine, Error, ErrorKind, Fault, Host, IntKind, Location, Str, Text, Value, format};

type Running<T> = Result<T, Box<Error>>;

/// What Go prints for the absence of a value.
pub(crate) const NO_VALUE: &str = "<no value>";

/// The name, in errors, of text that was given to `tpl`.
const TPL_FILE: &str = "tpl text";

/// One template being executed.
pub(crate) struct Frame<'a> {
    pub engine: &'a Engine,
    pub host: &'a dyn Host,
    caller: Option<&'a Frame<'a>>,
    name: &'a Str,
    file: &'a str,
    tree: &'a Tree,
    /// The definitions of the open `tpl` calls.
    local_defines: Option<&'a LocalDefines<'a>>,
    depth: usize,
    output: Text,
    variables: Vec<Option<Value>>,
    /// The arguments of the open function calls.
    arguments: Vec<Value>,
    action: Option<&'a Pipeline>,
    /// The key and the item of each open `range`.
    ranges: Vec<(Value, Value)>,
}

struct LocalDefines<'a> {
    defines: &'a [(Str, Rc<Tree>)],
    outer: Option<&'a LocalDefines<'a>>,
}

#[derive(PartialEq, Eq)]
enum Flow {
    Next,
    Break,
    Continue,
}

/// An argument as the dot of a template.
fn as_dot(data: &Value) -> Option<&Value> {
    Some(data).filter(|data| !data.is_nil())
}

/// Whether the stand-in decides what `if` makes of a value. Text with any known part is true whatever the rest is.
fn is_truth_unknown(value: &Value) -> bool {
    let has_known_part = |text: &Str| {
        let unknown = text.spans().iter().filter(|span| span.marks.has(Marks::UNKNOWN));
        unknown.map(|span| span.end - span.start).sum::<usize>() < text.len()
    };
    value.is_unknown() && !value.as_str().is_some_and(has_known_part)
}

/// Helm erases `<no value>` from a result, even where it came from data.
pub(crate) fn erase_no_value(text: Str) -> Str {
    let mut places =
        memchr::memchr_iter(b'<', &text).filter(|at| text[*at..].starts_with(NO_VALUE.as_bytes())).peekable();
    if places.peek().is_none() {
        return text.clone();
    }
    let (mut kept, mut done) = (Text::with_capacity(text.len()), 0);
    for at in places {
        kept.append_range(&text, done..at);
        done = at + NO_VALUE.len();
    }
    kept.append_range(&text, done..text.len());
    kept.into()
}

impl<'a> Frame<'a> {
    pub fn new(engine: &'a Engine, host: &'a dyn Host, name: &'a Str, file: &'a str, tree: &'a Tree) -> Self {
        Self {
            engine,
            host,
            caller: None,
            name,
            file,
            tree,
            local_defines: None,
            depth: 0,
            output: Text::new(),
            variables: Vec::new(),
            arguments: Vec::new(),
            action: None,
            ranges: Vec::new(),
        }
    }

    pub fn run(mut self, data: &Value) -> Running<Str> {
        self.variables.resize(self.tree.slots, None);
        self.variables[0] = as_dot(data).cloned();
        self.list(&self.tree.body, as_dot(data))?;
        Ok(self.output.into())
    }

    fn callee<'b>(&'b self, name: &'b Str, file: &'b str, tree: &'b Tree) -> Result<Frame<'b>, Fault> {
        self.engine.count_step()?;
        self.engine.budget.check()?;
        self.check_depth()?;
        let frame = Frame::new(self.engine, self.host, name, file, tree);
        Ok(Frame { caller: Some(self), local_defines: self.local_defines, depth: self.depth + 1, ..frame })
    }

    fn check_depth(&self) -> Result<(), Fault> {
        if self.depth >= MAX_EXECUTION_DEPTH {
            return Err(Fault::safe(format!("exceeded maximum template depth ({MAX_EXECUTION_DEPTH})")));
        }
        Ok(())
    }

    /// This frame and its callers, innermost first.
    fn chain(&self) -> impl Iterator<Item = &Frame<'a>> {
        std::iter::successors(Some(self), |frame| frame.caller)
    }

    fn find(&self, name: &Str) -> Option<(&'a str, &'a Tree)> {
        let locals = std::iter::successors(self.local_defines, |local| local.outer).flat_map(|local| local.defines);
        let locals = locals.filter(|(defined, _)| defined == name).map(|(_, tree)| (TPL_FILE, &**tree));
        let mut candidates = locals.chain(self.engine.find(name));
        let nearest = candidates.next()?;
        if nearest.1.is_blank() {
            candidates.find(|(_, tree)| !tree.is_blank()).or(Some(nearest))
        } else {
            Some(nearest)
        }
    }

    fn call_template(&self, name: &Str, data: &Value) -> Result<Str, Fault> {
        if name.marks().has(Marks::UNKNOWN) {
            self.engine.note_unknown_structure();
            return Ok(Str::marked(crate::UNKNOWN_STAND_IN, name.marks()));
        }
        let (file, tree) = self.find(name).ok_or_else(|| Fault::safe(format!("template {name:?} not defined")))?;
        let _output = Held::existing(self.output.len());
        self.callee(name, file, tree)?.run(data).map_err(|error| (*error).into())
    }

    /// Helm's `include`.
    pub fn include(&self, name: &Str, data: &Value) -> Result<Str, Fault> {
        if self.depth > MAX_INCLUDE_DEPTH && self.chain().filter(|open| open.name == name).count() > MAX_INCLUDE_DEPTH {
            let message = format!("rendering template has a nested reference name: {name:?} is open too many times");
            return Err(Fault::safe(message));
        }
        self.call_template(name, data)
    }

    /// Helm's `tpl`. The text's own definitions are seen by all that it calls, and by nothing else.
    pub fn tpl(&self, source: &Str, data: &Value) -> Result<Str, Fault> {
        if memchr::memmem::find(source, b"{{").is_none() {
            return Ok(erase_no_value(source.clone()));
        }
        let parsed: Rc<Parsed> = self.engine.parse(TPL_FILE, source)?;
        let (name, defines) = ("tpl".into(), LocalDefines { defines: &parsed.defines, outer: self.local_defines });
        let mut frame = self.callee(&name, TPL_FILE, &parsed.main)?;
        if !parsed.defines.is_empty() {
            frame.local_defines = Some(&defines);
        }
        let _output = Held::existing(self.output.len());
        frame.run(data).map(erase_no_value).map_err(|error| (*error).into())
    }

    fn location(&self, at: Extent) -> Location {
        Location::new(self.file, self.tree.define.as_ref(), &self.tree.source, at.start())
    }

    /// The source at a place, fit for a message.
    fn quote(&self, at: Extent) -> String {
        self.tree.source.slice(at.range()).redacted()
    }

    #[cold]
    fn error(&self, at: Extent, message: impl std::fmt::Display) -> Box<Error> {
        const LONGEST_QUOTE: usize = 80;
        let mut quoted = self.quote(at).split_whitespace().collect::<Vec<_>>().join(" ");
        if let Some((cut, _)) = quoted.char_indices().nth(LONGEST_QUOTE) {
            quoted.replace_range(cut.., "...");
        }
        let message = format!("at <{quoted}>: {message}");
        Box::new(Error { kind: ErrorKind::Execution, message, trace: vec![self.location(at)] })
    }

    fn nested<T>(&mut self, at: Extent, run: impl FnOnce(&mut Self) -> Running<T>) -> Running<T> {
        self.check_depth().map_err(|fault| self.error(at, fault))?;
        self.depth += 1;
        let result = run(self);
        self.depth -= 1;
        result
    }

    fn list(&mut self, nodes: &'a [Node], dot: Option<&Value>) -> Running<Flow> {
        for node in nodes {
            let mut flow = Flow::Next;
            match node {
                Node::Text(at) => {
                    self.output.append_range(&self.tree.source, at.range());
                    self.check_output(*at)?;
                }
                Node::Action(pipeline) => self.print(pipeline, dot)?,
                Node::Branch { arms, otherwise, sets_dot } => flow = self.branch(arms, otherwise, *sets_dot, dot)?,
                Node::Range { arm, otherwise } => flow = self.range(arm, otherwise, dot)?,
                Node::Template { at, name, data } => self.template(*at, name, data.as_deref(), dot)?,
                Node::Break => flow = Flow::Break,
                Node::Continue => flow = Flow::Continue,
            }
            if flow != Flow::Next {
                return Ok(flow);
            }
        }
        Ok(Flow::Next)
    }

    fn check_output(&self, at: Extent) -> Running<()> {
        Fault::check_size(self.output.len()).map_err(|fault| self.error(at, fault))
    }

    /// Evaluates the outermost pipeline of an action.
    fn action(&mut self, pipeline: &'a Pipeline, dot: Option<&Value>) -> Running<Option<Value>> {
        self.action = Some(pipeline);
        self.pipeline(pipeline, dot)
    }

    fn print(&mut self, pipeline: &'a Pipeline, dot: Option<&Value>) -> Running<()> {
        match self.action(pipeline, dot)? {
            _ if !pipeline.targets.is_empty() => {}
            None => self.output.push(NO_VALUE),
            Some(Value::Str(text)) => self.output.append(&text),
            Some(value) => {
                format::write_result(&mut self.output, &value).map_err(|fault| self.error(pipeline.at, fault))?
            }
        }
        self.check_output(pipeline.at)
    }

    fn template(&mut self, at: Extent, name: &Str, data: Option<&'a Pipeline>, dot: Option<&Value>) -> Running<()> {
        self.action = None;
        let data = data.map(|data| self.action(data, dot)).transpose()?.flatten().unwrap_or_default();
        let text = self.call_template(name, &data).map_err(|fault| self.failed_call(at, "template", fault, &[]))?;
        self.output.append(&text);
        self.check_output(at)
    }

    fn branch(&mut self, arms: &'a [Arm], otherwise: &'a [Node], sets_dot: bool, dot: Option<&Value>) -> Running<Flow> {
        let mut at = Extent::default();
        for arm in arms {
            at = arm.pipeline.at;
            let Some(value) = self.action(&arm.pipeline, dot)? else { continue };
            if is_truth_unknown(&value) {
                self.engine.note_guessed_truth();
            }
            if value.is_true() {
                return self.nested(at, |frame| frame.list(&arm.body, if sets_dot { Some(&value) } else { dot }));
            }
        }
        self.nested(at, |frame| frame.list(otherwise, dot))
    }

    fn range(&mut self, arm: &'a Arm, otherwise: &'a [Node], dot: Option<&Value>) -> Running<Flow> {
        let (at, index) = (arm.pipeline.at, |index: usize| Value::int(index as i64));
        let has_items = match self.action(&arm.pipeline, dot)? {
            None => false,
            Some(unknown) if unknown.is_unknown() => {
                // One turn stands for however many there will be, so that what depends on the items is unknown.
                self.engine.note_guessed_branch();
                let item = Value::unknown().with_marks(unknown.own_marks());
                self.turns(arm, [(item.clone(), item)].into_iter())?
            }
            Some(Value::List(list)) => self.turns(arm, (0..).map(index).zip(list.iter().cloned()))?,
            Some(Value::Map(map)) => {
                self.turns(arm, map.entries().into_iter().map(|(key, item)| (key.into(), item)))?
            }
            Some(Value::Bytes(bytes)) => {
                let marks = bytes.marks();
                let items = bytes.iter().map(|byte| Value::Int((*byte).into(), IntKind::Uint8, marks));
                self.turns(arm, (0..).map(index).zip(items))?
            }
            Some(count @ Value::Int(..)) if arm.pipeline.targets.len() > 1 => {
                return Err(self.error(at, format!("can't use {count:?} to iterate over more than one variable")));
            }
            Some(Value::Int(count, kind, marks)) => {
                self.turns(arm, (0..count).map(|number| (Value::Nil, Value::Int(number, kind, marks))))?
            }
            Some(other) => return Err(self.error(at, format!("range can't iterate over {other:?}"))),
        };
        if has_items {
            return Ok(Flow::Next);
        }
        // As in Go, a `break` in the `else` ends this range and not the one around it.
        let flow = self.nested(at, |frame| frame.list(otherwise, dot))?;
        Ok(if flow == Flow::Break { Flow::Next } else { flow })
    }

    /// Runs the body of a `range` for each entry, and tells whether there was any.
    fn turns(&mut self, arm: &'a Arm, entries: impl Iterator<Item = (Value, Value)>) -> Running<bool> {
        let (at, mut any) = (arm.pipeline.at, false);
        for (key, item) in entries {
            any = true;
            self.engine.count_step().map_err(|fault| self.error(at, fault))?;
            for (target, value) in arm.pipeline.targets.iter().rev().zip([&item, &key]) {
                self.assign(*target, Some(value.clone()))?;
            }
            self.ranges.push((key, item.clone()));
            let flow = self.nested(at, |frame| frame.list(&arm.body, Some(&item)))?;
            self.ranges.pop();
            if flow == Flow::Break {
                break;
            }
        }
        Ok(any)
    }

    fn slot(&self, variable: Variable) -> Running<usize> {
        let undefined = || self.error(variable.name, format!("undefined variable: {}", self.quote(variable.name)));
        variable.slot.map(|slot| slot as usize).ok_or_else(undefined)
    }

    fn assign(&mut self, variable: Variable, value: Option<Value>) -> Running<()> {
        let slot = self.slot(variable)?;
        self.variables[slot] = value;
        Ok(())
    }
}
