//! Parses definitions and control structures.

use std::rc::Rc;

use foldhash::HashMap;

use super::lexer::{Kind, Lexer, Piece, Token};
use super::{Arm, Extent, Node, Operand, Parsed, Parsing, Tree, Variable, mistake};
use crate::Str;
use crate::limits::{MAX_SYNTAX_DEPTH, MAX_TEXT_SIZE};

pub(crate) fn parse(source: &Str) -> Parsing<Parsed> {
    if source.len() > MAX_TEXT_SIZE {
        return mistake(0, format!("template exceeds the limit of {} MiB", MAX_TEXT_SIZE >> 20));
    }
    let mut parser = Parser {
        source,
        lexer: Lexer::new(source),
        token: Token { kind: Kind::End, at: Extent::default(), follows_space: false },
        scope: Scope::new(),
        depth: 0,
        operands: Vec::new(),
        defines: HashMap::default(),
    };
    let (body, closer) = parser.list()?;
    parser.expect_closer(closer, Closer::EndOfSource, 0)?;
    let main = Tree { define: None, source: source.clone(), body, slots: parser.scope.slots as usize };
    Ok(Parsed { main: Rc::new(main), defines: parser.defines.into_iter().collect() })
}

pub(super) struct Parser<'a> {
    pub source: &'a Str,
    pub lexer: Lexer<'a>,
    /// The first token that has not been used.
    pub token: Token,
    pub scope: Scope<'a>,
    depth: usize,
    /// The operands of the pipelines that are open.
    pub operands: Vec<Operand>,
    defines: HashMap<Str, Rc<Tree>>,
}

/// The variables of one template that are in reach.
pub(super) struct Scope<'a> {
    /// A name without a slot satisfies the parser, but does not exist when the template runs.
    names: Vec<(&'a [u8], Option<u32>)>,
    slots: u32,
    open_ranges: usize,
}

impl<'a> Scope<'a> {
    fn new() -> Self {
        Self { names: Vec::new(), slots: 1, open_ranges: 0 }
    }

    pub fn mention(&mut self, name: &'a [u8]) {
        self.names.push((name, None));
    }

    pub fn declare(&mut self, name: &'a [u8]) -> u32 {
        self.names.push((name, Some(self.slots)));
        self.slots += 1;
        self.slots - 1
    }

    pub fn resolve(&self, name: &[u8], at: Extent) -> Option<Variable> {
        let mut matches = self.names.iter().rev().filter(|(known, _)| *known == name).peekable();
        let is_known = matches.peek().is_some();
        let slot = matches.find_map(|(_, slot)| *slot).or((name == b"$").then_some(0));
        (is_known || slot.is_some()).then_some(Variable { name: at, slot })
    }
}

/// What ended a list of nodes.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Closer {
    End,
    /// The rest of the `else` action is still to be read.
    Else,
    EndOfSource,
}

impl<'a> Parser<'a> {
    pub fn text(&self, at: Extent) -> &'a [u8] {
        &self.source.as_bytes()[at.range()]
    }

    /// Moves on within the action and returns the token that was current.
    pub fn advance(&mut self) -> Parsing<Token> {
        let next = self.lexer.token()?;
        Ok(std::mem::replace(&mut self.token, next))
    }

    pub fn unexpected<T>(&self, context: &str) -> Parsing<T> {
        let found = if self.token.kind == Kind::End { "}}".into() } else { self.source.slice(self.token.at.range()) };
        mistake(self.token.at.start(), format!("unexpected {found:?} in {context}"))
    }

    fn expect_end(&self, context: &str) -> Parsing<()> {
        if self.token.kind == Kind::End { Ok(()) } else { self.unexpected(context) }
    }

    fn expect_closer(&self, found: Closer, wanted: Closer, opened_at: usize) -> Parsing<()> {
        match found {
            _ if found == wanted => Ok(()),
            Closer::EndOfSource => mistake(opened_at, "unexpected EOF: this has no {{end}}"),
            Closer::End => mistake(self.token.at.start(), "unexpected {{end}}"),
            Closer::Else => mistake(self.token.at.start(), "unexpected {{else}}"),
        }
    }

    pub fn nested<T>(&mut self, parse: impl FnOnce(&mut Self) -> Parsing<T>) -> Parsing<T> {
        if self.depth >= MAX_SYNTAX_DEPTH {
            return mistake(self.token.at.start(), format!("nesting exceeds the limit of {MAX_SYNTAX_DEPTH} levels"));
        }
        self.depth += 1;
        let result = parse(self);
        self.depth -= 1;
        result
    }

    /// The current token's text if it is a word.
    fn word(&self) -> &'a [u8] {
        if self.token.kind == Kind::Word { self.text(self.token.at) } else { b"" }
    }

    fn list(&mut self) -> Parsing<(Vec<Node>, Closer)> {
        let mut nodes = Vec::new();
        loop {
            match self.lexer.piece()? {
                Piece::EndOfSource => return Ok((nodes, Closer::EndOfSource)),
                Piece::Text(at) => nodes.push(Node::Text(at)),
                Piece::Action => {
                    self.advance()?;
                    match self.word() {
                        b"end" => {
                            self.advance()?;
                            return self.expect_end("end").map(|()| (nodes, Closer::End));
                        }
                        b"else" => return self.advance().map(|_| (nodes, Closer::Else)),
                        b"define" if self.depth == 0 => self.define()?,
                        _ => nodes.push(self.action()?),
                    }
                }
            }
        }
    }

    fn action(&mut self) -> Parsing<Node> {
        match self.word() {
            b"if" => self.scoped(|parser| parser.branch("if")),
            b"with" => self.scoped(|parser| parser.branch("with")),
            b"range" => self.scoped(Self::range),
            b"template" => self.template(false),
            b"block" => self.template(true),
            b"break" => self.jump("{{break}}", Node::Break),
            b"continue" => self.jump("{{continue}}", Node::Continue),
            _ => self.pipeline("command", Kind::End).map(Node::Action),
        }
    }

    fn scoped(&mut self, parse: impl FnOnce(&mut Self) -> Parsing<Node>) -> Parsing<Node> {
        let outer = self.scope.names.len();
        let node = self.nested(parse);
        self.scope.names.truncate(outer);
        node
    }

    fn arm(&mut self, keyword: &str) -> Parsing<(Arm, Closer)> {
        self.advance()?;
        let pipeline = self.pipeline(keyword, Kind::End)?;
        let (outer, loops) = (self.scope.names.len(), usize::from(keyword == "range"));
        self.scope.open_ranges += loops;
        let (body, closer) = self.list()?;
        self.scope.open_ranges -= loops;
        // Go's parser keeps the body's variables in scope for the `else`, where they do not exist.
        self.scope.names[outer..].iter_mut().for_each(|(_, slot)| *slot = None);
        Ok((Arm { pipeline, body }, closer))
    }

    fn otherwise(&mut self, mut closer: Closer, opened_at: usize) -> Parsing<Vec<Node>> {
        let mut nodes = Vec::new();
        if closer == Closer::Else {
            self.expect_end("else")?;
            (nodes, closer) = self.list()?;
        }
        self.expect_closer(closer, Closer::End, opened_at).map(|()| nodes)
    }

    fn branch(&mut self, keyword: &str) -> Parsing<Node> {
        let (opened_at, mut arms) = (self.token.at.start(), Vec::with_capacity(1));
        loop {
            let (arm, closer) = self.arm(keyword)?;
            arms.push(arm);
            if closer != Closer::Else || self.word() != keyword.as_bytes() {
                let otherwise = self.otherwise(closer, opened_at)?;
                return Ok(Node::Branch { arms, otherwise, sets_dot: keyword == "with" });
            }
        }
    }

    fn range(&mut self) -> Parsing<Node> {
        let opened_at = self.token.at.start();
        let (arm, closer) = self.arm("range")?;
        Ok(Node::Range { arm: Box::new(arm), otherwise: self.otherwise(closer, opened_at)? })
    }

    fn jump(&mut self, action: &str, node: Node) -> Parsing<Node> {
        let keyword = self.advance()?;
        self.expect_end(action)?;
        if self.scope.open_ranges == 0 {
            return mistake(keyword.at.start(), format!("{action} outside {{{{range}}}}"));
        }
        Ok(node)
    }

    /// Reads a keyword and the quoted name after it.
    fn template_name(&mut self, context: &str) -> Parsing<(Str, Extent)> {
        let keyword = self.advance()?;
        if !matches!(self.token.kind, Kind::String | Kind::RawString) {
            return self.unexpected(context);
        }
        let name = self.advance()?;
        Ok((self.string(name)?, Extent::new(keyword.at.start(), name.at.end())))
    }

    fn template(&mut self, is_block: bool) -> Parsing<Node> {
        let context = if is_block { "block clause" } else { "template clause" };
        let (name, at) = self.template_name(context)?;
        let has_data = is_block || self.token.kind != Kind::End;
        let data = if has_data { Some(Box::new(self.pipeline(context, Kind::End)?)) } else { None };
        if is_block {
            self.definition(name.clone(), at)?;
        }
        Ok(Node::Template { at, name, data })
    }

    fn define(&mut self) -> Parsing<()> {
        let (name, at) = self.template_name("define clause")?;
        self.expect_end("define clause")?;
        self.definition(name, at)
    }

    fn definition(&mut self, name: Str, at: Extent) -> Parsing<()> {
        let outer = std::mem::replace(&mut self.scope, Scope::new());
        let (body, closer) = self.nested(Self::list)?;
        self.expect_closer(closer, Closer::End, at.start())?;
        let slots = std::mem::replace(&mut self.scope, outer).slots as usize;
        let tree = Tree { define: Some(name.clone()), source: self.source.clone(), body, slots };
        if self.defines.get(&name).is_none_or(|earlier| earlier.is_blank()) {
            self.defines.insert(name, Rc::new(tree));
        } else if !tree.is_blank() {
            return mistake(at.start(), format!("multiple definition of template {name:?}"));
        }
        Ok(())
    }
}
