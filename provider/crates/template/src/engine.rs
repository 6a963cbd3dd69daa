//! A set of named templates and the state that their renders share.

use std::cell::{Cell, RefCell, RefMut};
use std::rc::Rc;

use foldhash::HashMap;

use crate::exec::{Frame, erase_no_value};
use crate::functions::RegexCache;
use crate::generated::Generated;
use crate::limits::MAX_STEPS;
use crate::syntax::{self, Parsed, Tree};
use crate::{Error, ErrorKind, Fault, Location, Map, Str, Value};

/// What templates can learn of the world.
pub trait Host {
    /// The time that `now` gives.
    fn now(&self) -> jiff::Timestamp;

    /// Helm's `lookup`: the object, a list of objects if `name` is empty, or an empty map if there is none. The host
    /// marks the result. An error fails the render, and is shown unless an argument is hidden.
    fn lookup(&self, api_version: &str, kind: &str, namespace: &str, name: &str) -> Result<Value, String> {
        let _ = (api_version, kind, namespace, name);
        Ok(Map::new().into())
    }
}

/// A host without a cluster, whose clock stands still.
#[derive(Clone, Copy, Debug, Default)]
pub struct Offline {
    pub now: jiff::Timestamp,
}

impl Host for Offline {
    fn now(&self) -> jiff::Timestamp {
        self.now
    }
}

/// Templates that share one namespace of `define`s.
#[derive(Default)]
pub struct Engine {
    /// Each template with the name of its file.
    templates: HashMap<Str, (Rc<str>, Rc<Tree>)>,
    /// By source. Subcharts repeat library files, and loops repeat `tpl` texts.
    parsed: RefCell<HashMap<Str, Rc<Parsed>>>,
    regexes: RegexCache,
    generated: RefCell<Generated>,
    empty_text: Str,
    steps: Cell<usize>,
    pub(crate) budget: crate::memory::Budget,
    unknown_decided_structure: Cell<bool>,
    /// Whether any render has done more with an unknown than branch on whether it is empty.
    needs_content: Cell<bool>,
    /// Whether the current render has computed a truth or a number from the content of an unknown.
    has_inspected: Cell<bool>,
    /// Whether the current render has taken a branch on the strength of a stand-in.
    guessed_branch: Cell<bool>,
    pub(crate) blanks_checksums: bool,
}

impl Engine {
    pub fn new() -> Self {
        Self::default()
    }

    /// Parses a file and adds it, and its `define`s, to the set. A later definition replaces an earlier one, unless
    /// it is empty. A `Str` or `Vec<u8>` is not copied, and a source seen before is not parsed again.
    pub fn add(&mut self, name: &str, source: impl Into<Str>) -> Result<(), Error> {
        let (file, parsed) = (Rc::<str>::from(name), self.parse(name, &source.into())?);
        for (name, tree) in [(name.into(), parsed.main.clone())].into_iter().chain(parsed.defines.iter().cloned()) {
            if !tree.is_blank() || !self.templates.contains_key(&name) {
                self.templates.insert(name, (file.clone(), tree));
            }
        }
        Ok(())
    }

    /// Empties the set. Adding a source again does not parse it again.
    pub fn forget_templates(&mut self) {
        self.templates.clear();
    }

    /// Makes every checksum that of empty text, so that two renders differ only where they print different data.
    pub fn blank_checksums(&mut self) {
        self.blanks_checksums = true;
    }

    /// Renders a template with `data` as its dot. As in Helm, `<no value>` is erased from the result.
    pub fn render(&self, name: &str, data: &Value, host: &dyn Host) -> Result<Str, Error> {
        let name = Str::from(name);
        let Some((file, tree)) = self.find(&name) else {
            let message = format!("template {name:?} not defined");
            return Err(Error { kind: ErrorKind::Execution, message, trace: Vec::new() });
        };
        self.guessed_branch.set(false);
        self.has_inspected.set(false);
        Frame::new(self, host, &name, file, tree).run(data).map(erase_no_value).map_err(|error| *error)
    }

    /// The store of generated values. Fill it before the first render and read it after the last.
    pub fn generated(&self) -> RefMut<'_, Generated> {
        self.generated.borrow_mut()
    }

    /// Whether, in any render so far, an unknown decided a branch, a loop, a template's name or the like. The real
    /// output may then have other fields and objects.
    pub fn unknown_decided_structure(&self) -> bool {
        self.unknown_decided_structure.get()
    }

    /// Whether all that unknowns have decided was decided by their being empty or not.
    pub fn only_emptiness_decided(&self) -> bool {
        !self.needs_content.get()
    }

    pub(crate) fn note_unknown_structure(&self) {
        self.unknown_decided_structure.set(true);
        self.needs_content.set(true);
    }

    pub(crate) fn note_guessed_branch(&self) {
        self.note_unknown_structure();
        self.guessed_branch.set(true);
    }

    /// A condition was unknown. Unless something has looked into an unknown, it only asked whether one is empty.
    pub(crate) fn note_guessed_truth(&self) {
        self.unknown_decided_structure.set(true);
        self.guessed_branch.set(true);
        self.needs_content.set(self.needs_content.get() || self.has_inspected.get());
    }

    pub(crate) fn note_inspection(&self) {
        self.has_inspected.set(true);
    }

    pub(crate) fn has_guessed_branch(&self) -> bool {
        self.guessed_branch.get()
    }

    pub(crate) fn find(&self, name: &Str) -> Option<(&str, &Tree)> {
        self.templates.get(name).map(|(file, tree)| (&**file, &**tree))
    }

    /// The name of each template, with that of its file.
    pub(crate) fn names(&self) -> impl Iterator<Item = (&Str, &str)> {
        self.templates.iter().map(|(name, (file, _))| (name, &**file))
    }

    pub(crate) fn parse(&self, file: &str, source: &Str) -> Result<Rc<Parsed>, Error> {
        // A tree carries the marks of its source, which equal text need not share.
        let is_shareable = !source.is_marked();
        if is_shareable && let Some(parsed) = self.parsed.borrow().get(source) {
            return Ok(parsed.clone());
        }
        let parsed = Rc::new(syntax::parse(source).map_err(|mistake| Error {
            kind: ErrorKind::Parse,
            trace: vec![Location::new(file, None, source, mistake.offset)],
            message: mistake.message,
        })?);
        if is_shareable {
            self.parsed.borrow_mut().insert(source.clone(), parsed.clone());
        }
        Ok(parsed)
    }

    pub(crate) fn regexes(&self) -> &RegexCache {
        &self.regexes
    }

    pub(crate) fn empty_text(&self) -> &Str {
        &self.empty_text
    }

    pub(crate) fn count_step(&self) -> Result<(), Fault> {
        self.steps.set(self.steps.get() + 1);
        if self.steps.get() > MAX_STEPS {
            return Err(Fault::safe(format!(
                "rendering exceeds the limit of {MAX_STEPS} loop turns and template calls"
            )));
        }
        Ok(())
    }
}
