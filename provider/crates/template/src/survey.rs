//! Reads templates without running them, to learn which keys of the values they name and which branches they print.
//!
//! Every arm of a condition counts, and the body of a loop counts once. Where the survey cannot tell what an expression
//! holds, it takes all that it may hold.

mod calls;
mod guess;
mod places;

use foldhash::{HashMap, HashSet};

use self::guess::Guess;
pub use self::places::{Facts, Place, Places};
use crate::limits::MAX_EXECUTION_DEPTH;
use crate::syntax::{Node, Operand, Pipeline, Term, Tree};
use crate::{Engine, Str, Value};

/// How much a survey may do, counted in the sizes of its guesses.
const MAX_WORK: usize = 20_000_000;
/// How many calls of one template may be open. A template that walks a tree would otherwise never end.
const MAX_OPEN_CALLS: usize = 2;

/// A survey of the templates of one engine.
pub struct Survey<'a> {
    engine: &'a Engine,
    places: &'a mut Places,
    /// What each template prints for each dot.
    printed: HashMap<(Str, Guess), Guess>,
    reached: HashSet<Str>,
    open: Vec<Str>,
    depth: usize,
    work: usize,
    sums_all_values: bool,
}

/// One template being read.
struct Frame<'a> {
    source: &'a Str,
    variables: Vec<Guess>,
    printed: Guess,
}

impl<'a> Survey<'a> {
    pub fn new(engine: &'a Engine, places: &'a mut Places) -> Self {
        let (printed, reached) = Default::default();
        Self { engine, places, printed, reached, open: Vec::new(), depth: 0, work: 0, sums_all_values: false }
    }

    /// Reads the template `name` of the chart whose values are at `values`.
    pub fn template(&mut self, name: &str, values: Place) {
        let printed = self.include(&name.into(), &self.context(values));
        self.take_whole(&printed);
    }

    /// Reads a text that the chart may pass to `tpl`.
    pub fn text(&mut self, text: &Str, values: Place) {
        let printed = self.tpl(text, &self.context(values));
        self.take_whole(&printed);
    }

    /// Reads the definitions that nothing has led to, since a call with a computed name may. `values_of` tells from the
    /// name of a file where the values of its chart are.
    pub fn rest(&mut self, values_of: impl Fn(&str) -> Option<Place>) {
        let mut rest: Vec<_> = self.engine.names().filter(|(name, _)| !self.reached.contains(*name)).collect();
        rest.sort_unstable();
        for (name, values) in rest.into_iter().filter_map(|(name, file)| Some((name, values_of(file)?))) {
            self.include(name, &self.context(values));
        }
    }

    /// Whether the survey stayed within its limits, and so has seen everything.
    pub fn is_complete(&self) -> bool {
        self.work <= MAX_WORK
    }

    /// Whether a template takes a checksum of all the values of a chart.
    pub fn sums_all_values(&self) -> bool {
        self.sums_all_values
    }

    /// The dot of a chart's templates, as far as it leads to values.
    fn context(&self, values: Place) -> Guess {
        let subcharts = self.places.subcharts(values).map(|(name, own)| (Some(name.into()), self.context(own)));
        let subcharts = Guess::of_entries(subcharts);
        Guess::of_entries([(Some("Values".into()), Guess::at(values)), (Some("Subcharts".into()), subcharts)])
    }

    fn take_whole(&mut self, guess: &Guess) {
        guess.all_places().into_iter().for_each(|place| self.places[place].is_taken_whole = true);
    }

    fn include(&mut self, name: &Str, dot: &Guess) -> Guess {
        let (engine, call) = (self.engine, (name.clone(), dot.clone()));
        if let Some(printed) = self.printed.get(&call) {
            return printed.clone();
        }
        let may_open = self.open.iter().filter(|open| *open == name).count() < MAX_OPEN_CALLS;
        let Some((_, tree)) = engine.find(name).filter(|_| may_open) else { return dot.without_texts() };
        self.reached.insert(name.clone());
        self.open.push(name.clone());
        let printed = self.tree(tree, dot);
        self.open.pop();
        self.printed.insert(call, printed.clone());
        printed
    }

    fn tpl(&mut self, text: &Str, dot: &Guess) -> Guess {
        let parsed = memchr::memmem::find(text, b"{{").and_then(|_| self.engine.parse("", text).ok());
        parsed.map(|parsed| self.tree(&parsed.main, dot)).unwrap_or_default()
    }

    fn tree(&mut self, tree: &Tree, dot: &Guess) -> Guess {
        let mut variables = vec![dot.clone()];
        variables.resize(tree.slots.max(1), Guess::default());
        let mut frame = Frame { source: &tree.source, variables, printed: Guess::default() };
        self.list(&tree.body, dot, &mut frame);
        frame.printed.without_texts()
    }

    /// Goes one level deeper, unless a limit is reached.
    fn nested<T: Default>(&mut self, read: impl FnOnce(&mut Self) -> T) -> T {
        if self.depth >= MAX_EXECUTION_DEPTH {
            self.work += MAX_WORK;
        }
        if !self.is_complete() {
            return T::default();
        }
        self.depth += 1;
        let result = read(self);
        self.depth -= 1;
        result
    }

    fn list(&mut self, nodes: &[Node], dot: &Guess, frame: &mut Frame) {
        self.nested(|survey| nodes.iter().for_each(|node| survey.node(node, dot, frame)));
    }

    fn node(&mut self, node: &Node, dot: &Guess, frame: &mut Frame) {
        match node {
            Node::Text(_) | Node::Break | Node::Continue => {}
            Node::Action(pipeline) => {
                let value = self.pipeline(pipeline, dot, frame);
                if pipeline.targets.is_empty() {
                    frame.printed.add(&value);
                }
            }
            Node::Branch { arms, otherwise, sets_dot } => {
                for arm in arms {
                    let value = self.pipeline(&arm.pipeline, dot, frame);
                    self.list(&arm.body, if *sets_dot { &value } else { dot }, frame);
                }
                self.list(otherwise, dot, frame);
            }
            Node::Range { arm, otherwise } => {
                let item = self.commands(&arm.pipeline, dot, frame).entry(None, self.places);
                frame.assign(arm.pipeline.targets.last().and_then(|target| target.slot), &item);
                self.list(&arm.body, &item, frame);
                self.list(otherwise, dot, frame);
            }
            Node::Template { name, data, .. } => {
                let data = data.as_ref().map(|data| self.pipeline(data, dot, frame)).unwrap_or_default();
                frame.printed.add(&self.include(name, &data));
            }
        }
    }

    fn pipeline(&mut self, pipeline: &Pipeline, dot: &Guess, frame: &mut Frame) -> Guess {
        let value = self.commands(pipeline, dot, frame);
        pipeline.targets.iter().for_each(|target| frame.assign(target.slot, &value));
        value
    }

    fn commands(&mut self, pipeline: &Pipeline, dot: &Guess, frame: &mut Frame) -> Guess {
        let (mut rest, mut piped) = (&*pipeline.operands, None);
        while let Some((head, tail)) = rest.split_first() {
            let operands;
            (operands, rest) = tail.split_at(head.arguments as usize);
            let arguments = operands.iter().map(|operand| self.operand(operand, &[], dot, frame));
            let arguments: Vec<_> = arguments.chain(piped).collect();
            let value = self.operand(head, &arguments, dot, frame);
            if let (Term::Function(function), Some(Operand { term: Term::Variable(target), fields, .. })) =
                (&head.term, operands.first())
                && calls::changes_first_argument(function.name)
                && fields.is_empty()
            {
                frame.assign(target.slot, &value);
            }
            piped = Some(value);
        }
        piped.unwrap_or_default()
    }

    fn operand(&mut self, operand: &Operand, arguments: &[Guess], dot: &Guess, frame: &mut Frame) -> Guess {
        let mut value = self.nested(|survey| match &operand.term {
            Term::Dot => dot.clone(),
            Term::Literal(Value::Str(text)) => Guess::of_text(text),
            Term::Literal(_) | Term::UnusableNumber => Guess::default(),
            Term::Variable(variable) => {
                variable.slot.and_then(|slot| frame.variables.get(slot as usize)).cloned().unwrap_or_default()
            }
            Term::Function(function) => survey.call(function.name, arguments),
            Term::ShortCircuit { .. } => Guess::any_of(arguments),
            Term::Pipeline(pipeline) => survey.pipeline(pipeline, dot, frame),
        });
        if !operand.fields.is_empty() {
            let names = frame.source[operand.fields.range()].split(|byte| *byte == b'.').skip(1);
            // These two methods of `.Values` give the same values in another form.
            for name in names.filter(|name| !matches!(*name, b"AsMap" | b"YAML")) {
                value = value.entry(Some(name), self.places);
            }
        }
        self.work += 1 + value.size();
        value
    }
}

impl Frame<'_> {
    /// The variable keeps what it held, since the assignment may be in an arm that is not taken.
    fn assign(&mut self, slot: Option<u32>, value: &Guess) {
        if let Some(variable) = slot.and_then(|slot| self.variables.get_mut(slot as usize)) {
            variable.add(value);
        }
    }
}
