//! The syntax of Go's `text/template`. Trees refer to their source by position instead of copying it.

mod lexer;
mod literal;
mod parser;
mod pipeline;

use std::ops::Range;
use std::rc::Rc;

pub(crate) use parser::parse;

use crate::{Function, Str, Value};

/// A range of the source.
#[derive(Clone, Copy, Default)]
pub(crate) struct Extent {
    start: u32,
    end: u32,
}

impl Extent {
    /// Sources are at most [`MAX_TEXT_SIZE`](crate::limits::MAX_TEXT_SIZE) bytes, so positions fit.
    pub fn new(start: usize, end: usize) -> Self {
        Self { start: start as u32, end: end as u32 }
    }

    pub fn start(self) -> usize {
        self.start as usize
    }

    pub fn end(self) -> usize {
        self.end as usize
    }

    pub fn range(self) -> Range<usize> {
        self.start()..self.end()
    }

    pub fn is_empty(self) -> bool {
        self.start >= self.end
    }
}

/// A mistake in the source.
pub(crate) struct SyntaxError {
    pub offset: usize,
    pub message: String,
}

type Parsing<T> = Result<T, Box<SyntaxError>>;

fn mistake<T>(offset: usize, message: impl Into<String>) -> Parsing<T> {
    Err(Box::new(SyntaxError { offset, message: message.into() }))
}

/// The templates of one source text.
pub(crate) struct Parsed {
    pub main: Rc<Tree>,
    pub defines: Vec<(Str, Rc<Tree>)>,
}

/// One template: a file's top level, or the body of a `define` or `block`.
pub(crate) struct Tree {
    pub define: Option<Str>,
    pub source: Str,
    pub body: Vec<Node>,
    /// How many variables it declares, counting `$`, which has slot 0.
    pub slots: usize,
}

impl Tree {
    /// Whether there is only white space. Such a definition never replaces another.
    pub fn is_blank(&self) -> bool {
        self.body.iter().all(|node| matches!(node, Node::Text(at) if self.source[at.range()].trim_ascii().is_empty()))
    }
}

pub(crate) enum Node {
    Text(Extent),
    Action(Pipeline),
    /// An `if` or a `with`, with an arm for it and for each `else if` or `else with`.
    Branch {
        arms: Vec<Arm>,
        otherwise: Vec<Node>,
        sets_dot: bool,
    },
    Range {
        arm: Box<Arm>,
        otherwise: Vec<Node>,
    },
    Template {
        at: Extent,
        name: Str,
        data: Option<Box<Pipeline>>,
    },
    Break,
    Continue,
}

pub(crate) struct Arm {
    pub pipeline: Pipeline,
    pub body: Vec<Node>,
}

pub(crate) struct Pipeline {
    pub at: Extent,
    /// The variables that it declares or assigns: at most one, or two in a `range`.
    pub targets: Box<[Variable]>,
    /// The operands of all commands. Each command's first operand tells how many arguments follow it.
    pub operands: Box<[Operand]>,
}

#[derive(Clone, Copy)]
pub(crate) struct Variable {
    pub name: Extent,
    /// None where Go accepts the name when parsing but finds no such variable when executing.
    pub slot: Option<u32>,
}

pub(crate) struct Operand {
    pub at: Extent,
    pub term: Term,
    /// The `.a.b` that follows the term.
    pub fields: Extent,
    pub arguments: u32,
}

pub(crate) enum Term {
    Dot,
    Literal(Value),
    /// A number that parses but that no function can take.
    UnusableNumber,
    Variable(Variable),
    Function(&'static Function),
    /// `and` stops at the first false operand and `or` at the first true one.
    ShortCircuit {
        stops_at: bool,
    },
    Pipeline(Box<Pipeline>),
}
