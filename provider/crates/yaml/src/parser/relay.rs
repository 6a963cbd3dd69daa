//! Between the grammar and the sink: expands aliases and merge keys, turns keys into strings and enforces the limits.

use std::collections::HashMap;
use std::rc::Rc;

use crate::error::{Parsed, Stage};
use crate::{ALIAS_NODES_PER_NODE, MAX_ALIAS_BYTES, MAX_ALIAS_NODES, MAX_DEPTH, Scalar, Sink, Span};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Collection {
    Mapping,
    Sequence,
}

/// An event kept for replay.
#[derive(Clone)]
enum Event {
    Begin(Collection),
    End(Collection),
    Key(Rc<str>, Span),
    Text(Rc<str>, Span),
    Atom(Scalar<'static>, Span),
}

impl Event {
    fn scalar(value: Scalar<'_>, span: Span) -> Self {
        let atom = match value {
            Scalar::Str(text) => return Event::Text(text.into(), span),
            Scalar::Null => Scalar::Null,
            Scalar::Bool(value) => Scalar::Bool(value),
            Scalar::Int(value) => Scalar::Int(value),
            Scalar::Uint(value) => Scalar::Uint(value),
            Scalar::Float(value) => Scalar::Float(value),
        };
        Event::Atom(atom, span)
    }
}

/// How much anchors and aliases have copied so far.
#[derive(Default)]
pub(super) struct AliasBudget {
    nodes: usize,
    bytes: usize,
    /// The nodes of the text itself.
    written: usize,
    /// The part of `nodes` that aliases and merge keys have copied.
    replayed: usize,
}

impl AliasBudget {
    fn spend(&mut self, events: &[Event], offset: usize) -> Parsed<()> {
        for event in events {
            self.nodes += usize::from(!matches!(event, Event::End(_)));
            if let Event::Key(text, _) | Event::Text(text, _) = event {
                self.bytes += text.len();
            }
        }
        let is_out_of_proportion = self.replayed > ALIAS_NODES_PER_NODE * self.written;
        if is_out_of_proportion || self.nodes > MAX_ALIAS_NODES || self.bytes > MAX_ALIAS_BYTES {
            return Stage::Content.fail(offset, "document contains excessive aliasing");
        }
        Ok(())
    }
}

/// An open collection.
pub(super) struct Opened<'a> {
    kind: Collection,
    /// Its anchor, and where its events start on the tape.
    anchor: Option<(&'a str, usize)>,
}

/// Where on the tape a node starts that is held back from the sink.
pub(super) struct Held(usize);

pub(super) struct Relay<'r, 'a, S> {
    sink: &'r mut S,
    budget: &'r mut AliasBudget,
    /// An anchor has no events while its node is still open.
    anchors: HashMap<&'a str, Option<Rc<[Event]>>>,
    tape: Vec<Event>,
    /// How many open nodes need their events on the tape.
    recording: usize,
    /// How many of those are held back.
    holding: usize,
    depth: usize,
}

impl<'r, 'a, S: Sink> Relay<'r, 'a, S> {
    pub(super) fn new(sink: &'r mut S, budget: &'r mut AliasBudget) -> Self {
        Self { sink, budget, anchors: HashMap::new(), tape: Vec::new(), recording: 0, holding: 0, depth: 0 }
    }

    /// Counts a node that is about to be sent.
    #[inline]
    fn admit(&mut self, offset: usize) -> Parsed<()> {
        self.budget.written += 1;
        if self.sink.is_full() { Stage::Content.fail(offset, "the document is too large") } else { Ok(()) }
    }

    #[inline]
    pub(super) fn scalar(&mut self, value: Scalar<'_>, span: Span) -> Parsed<()> {
        self.admit(span.start)?;
        if self.recording > 0 {
            self.tape.push(Event::scalar(value, span.clone()));
        }
        match value {
            _ if self.holding > 0 => {}
            Scalar::Float(number) if !number.is_finite() => {
                return Stage::Json.fail(span.start, "json: unsupported value: NaN or infinity");
            }
            _ => self.sink.scalar(value, span),
        }
        Ok(())
    }

    #[inline]
    pub(super) fn key(&mut self, key: Scalar<'_>, span: Span) -> Parsed<()> {
        self.admit(span.start)?;
        let Some(text) = key.to_text().filter(|_| !matches!(key, Scalar::Uint(_))) else {
            return Stage::Json.fail(span.start, "unsupported map key: null or a very large integer");
        };
        if self.recording > 0 {
            self.tape.push(Event::Key(text.as_ref().into(), span.clone()));
        }
        if self.holding == 0 {
            self.sink.key(&text, span);
        }
        Ok(())
    }

    pub(super) fn anchor_scalar(&mut self, name: &'a str, value: Scalar<'_>, span: Span) {
        self.anchors.insert(name, Some(Rc::new([Event::scalar(value, span)])));
    }

    #[inline]
    pub(super) fn begin(&mut self, kind: Collection, anchor: Option<&'a str>, offset: usize) -> Parsed<Opened<'a>> {
        self.admit(offset)?;
        self.depth += 1;
        if self.depth > MAX_DEPTH {
            return Stage::Token.fail(offset, "exceeded max depth of 500");
        }
        let anchor = anchor.map(|name| {
            self.anchors.insert(name, None);
            self.recording += 1;
            (name, self.tape.len())
        });
        if self.recording > 0 {
            self.tape.push(Event::Begin(kind));
        }
        match kind {
            _ if self.holding > 0 => {}
            Collection::Mapping => self.sink.begin_mapping(),
            Collection::Sequence => self.sink.begin_sequence(),
        }
        Ok(Opened { kind, anchor })
    }

    #[inline]
    pub(super) fn end(&mut self, opened: Opened<'a>, offset: usize) -> Parsed<()> {
        self.depth -= 1;
        if self.recording > 0 {
            self.tape.push(Event::End(opened.kind));
        }
        match opened.kind {
            _ if self.holding > 0 => {}
            Collection::Mapping => self.sink.end_mapping(),
            Collection::Sequence => self.sink.end_sequence(),
        }
        if let Some((name, start)) = opened.anchor {
            self.budget.spend(&self.tape[start..], offset)?;
            // A node inside this one may have taken the name since.
            self.anchors.entry(name).or_default().get_or_insert_with(|| self.tape[start..].into());
            self.recording -= 1;
            if self.recording == 0 {
                self.tape.clear();
            }
        }
        Ok(())
    }

    pub(super) fn alias(&mut self, name: &str, offset: usize) -> Parsed<()> {
        match self.anchors.get(name).cloned() {
            Some(Some(events)) => self.replay(&events, offset),
            Some(None) => Stage::Content.fail(offset, "anchor value contains itself"),
            None => Stage::Content.fail(offset, "unknown anchor referenced"),
        }
    }

    fn replay(&mut self, events: &[Event], offset: usize) -> Parsed<()> {
        // The alias itself is written, and what it stands for is not.
        let written = self.budget.written + 1;
        self.budget.replayed += events.iter().filter(|event| !matches!(event, Event::End(_))).count();
        self.budget.spend(events, offset)?;
        events.iter().try_for_each(|event| match event {
            Event::Begin(kind) => self.begin(*kind, None, offset).map(drop),
            Event::End(kind) => self.end(Opened { kind: *kind, anchor: None }, offset),
            Event::Key(text, span) => self.key(Scalar::Str(text), span.clone()),
            Event::Text(text, span) => self.scalar(Scalar::Str(text), span.clone()),
            Event::Atom(value, span) => self.scalar(*value, span.clone()),
        })?;
        self.budget.written = written;
        Ok(())
    }

    /// Holds the next node back, until it is released as a key or as the value of a merge key.
    pub(super) fn hold(&mut self) -> Held {
        self.recording += 1;
        self.holding += 1;
        Held(self.tape.len())
    }

    fn release(&mut self, Held(start): Held) -> Vec<Event> {
        self.recording -= 1;
        self.holding -= 1;
        self.tape.split_off(start)
    }

    pub(super) fn release_as_key(&mut self, held: Held, offset: usize) -> Parsed<()> {
        match &self.release(held)[..] {
            [Event::Text(text, span)] => self.key(Scalar::Str(text), span.clone()),
            [Event::Atom(value, span)] => self.key(*value, span.clone()),
            _ => collection_as_key(offset),
        }
    }

    /// Sends the entries of the held mapping, or list of mappings. As in go-yaml v2, they replace keys written above
    /// the `<<`, and the first mapping of a list wins.
    pub(super) fn release_as_merge(&mut self, held: Held, offset: usize) -> Parsed<()> {
        let events = self.release(held);
        let nodes = match &events[..] {
            [Event::Begin(Collection::Sequence), items @ .., _] => items,
            node => node,
        };
        let mut depth = 0;
        let nodes: Vec<_> = nodes
            .split_inclusive(|event| {
                depth += i32::from(matches!(event, Event::Begin(_))) - i32::from(matches!(event, Event::End(_)));
                depth == 0
            })
            .collect();
        nodes.into_iter().rev().try_for_each(|node| match node {
            [Event::Begin(Collection::Mapping), entries @ .., _] => self.replay(entries, offset),
            _ => Stage::Content.fail(offset, "map merge requires map or sequence of maps as the value"),
        })
    }
}

pub(super) fn collection_as_key<T>(offset: usize) -> Parsed<T> {
    Stage::Content.fail(offset, "invalid map key: a key cannot be a mapping or a list")
}
