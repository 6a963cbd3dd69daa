//! Parses pipelines: declarations, commands and operands.

use super::lexer::{Kind, Token};
use super::literal::{self, Number};
use super::parser::Parser;
use super::{Extent, Operand, Parsing, Pipeline, Term, Variable, mistake};
use crate::{Str, Value, functions};

impl Parser<'_> {
    /// Parses up to the `closer`, which is left as the current token.
    pub(super) fn pipeline(&mut self, context: &str, closer: Kind) -> Parsing<Pipeline> {
        let start = self.token.at.start();
        let (names, declares) = self.targets(context)?;
        names.iter().for_each(|name| self.scope.mention(self.text(*name)));

        let first = self.operands.len();
        while self.token.kind != closer {
            self.command(context, self.operands.len() > first)?;
        }
        let operands: Box<[Operand]> = self.operands.drain(first..).collect();
        let Some(last) = operands.last() else { return mistake(start, format!("missing value for {context}")) };

        // A declaration takes effect only now, so `$x := $x` reads the outer variable.
        let target = |name: Extent| match self.text(name) {
            text if declares => Variable { name, slot: Some(self.scope.declare(text)) },
            text => self.scope.resolve(text, name).unwrap_or(Variable { name, slot: None }),
        };
        let targets = names.into_iter().map(target).collect();
        Ok(Pipeline { at: Extent::new(start, last.at.end()), targets, operands })
    }

    /// Reads `$x :=`, `$x =` or `$key, $item :=`, if there. Returns the names and whether they are declared.
    fn targets(&mut self, context: &str) -> Parsing<(Vec<Extent>, bool)> {
        let mut names = Vec::new();
        while self.token.kind == Kind::Variable {
            let operator = self.lexer.clone().token()?;
            if !matches!(operator.kind, Kind::Declare | Kind::Assign | Kind::Comma) {
                break;
            }
            names.push(self.advance()?.at);
            self.advance()?;
            if operator.kind != Kind::Comma {
                return Ok((names, operator.kind == Kind::Declare));
            }
            if context != "range" || names.len() > 1 {
                return mistake(operator.at.start(), format!("too many declarations in {context}"));
            }
            if self.token.kind != Kind::Variable {
                return mistake(self.token.at.start(), "range can only initialize variables");
            }
        }
        Ok((names, true))
    }

    fn command(&mut self, context: &str, is_piped_to: bool) -> Parsing<()> {
        let first = self.operands.len();
        let head = self.operand(context)?;
        if is_piped_to && head.fields.is_empty() && matches!(head.term, Term::Dot | Term::Literal(_)) {
            return mistake(head.at.start(), "non executable command in pipeline");
        }
        self.operands.push(head);
        loop {
            match self.token.kind {
                Kind::End | Kind::Close => return Ok(()),
                Kind::Pipe => return self.advance().map(drop),
                _ if !self.token.follows_space => return self.unexpected("operand"),
                _ => {
                    let argument = self.operand("operand")?;
                    self.operands.push(argument);
                    self.operands[first].arguments += 1;
                }
            }
        }
    }

    fn operand(&mut self, context: &str) -> Parsing<Operand> {
        let first = self.token;
        let term = self.term(context)?;
        let at = Extent::new(first.at.start(), self.advance()?.at.end());
        let mut operand = Operand { at, term, fields: Extent::default(), arguments: 0 };
        if first.kind == Kind::Fields {
            operand.fields = at;
        } else if self.token.kind == Kind::Fields && !self.token.follows_space {
            if matches!(operand.term, Term::Dot | Term::Literal(_) | Term::UnusableNumber) {
                return mistake(at.end(), format!("unexpected . after term {:?}", self.source.slice(at.range())));
            }
            operand.fields = self.advance()?.at;
            operand.at = Extent::new(at.start(), operand.fields.end());
        }
        Ok(operand)
    }

    /// Parses a term, leaving its last token as the current one.
    fn term(&mut self, context: &str) -> Parsing<Term> {
        let (token, text) = (self.token, self.text(self.token.at));
        let source = self.source;
        let refuse = |before: &str, after: &str| {
            mistake(token.at.start(), format!("{before} {:?}{after}", source.slice(token.at.range())))
        };
        let constant = |value: Value| Ok(Term::Literal(value.with_marks(source.marks_in(token.at.range()))));
        match token.kind {
            Kind::Dot | Kind::Fields => Ok(Term::Dot),
            Kind::String | Kind::RawString => Ok(Term::Literal(self.string(token)?.into())),
            Kind::Variable => match self.scope.resolve(text, token.at) {
                Some(variable) => Ok(Term::Variable(variable)),
                None => refuse("undefined variable", ""),
            },
            Kind::Character => match literal::character(&text[1..text.len() - 1]) {
                Some(code) => constant(code),
                None => refuse("malformed character constant:", ""),
            },
            Kind::Number => match literal::number(text) {
                Number::Usable(number) => constant(number),
                Number::Unusable => Ok(Term::UnusableNumber),
                Number::Illegal => refuse("illegal number syntax:", ""),
            },
            Kind::Open => self.nested(|parser| {
                parser.advance()?;
                Ok(Term::Pipeline(Box::new(parser.pipeline("parenthesized pipeline", Kind::Close)?)))
            }),
            Kind::Word => match text {
                b"true" | b"false" => constant((text == b"true").into()),
                b"nil" => Ok(Term::Literal(Value::Nil)),
                b"and" | b"or" => Ok(Term::ShortCircuit { stops_at: text == b"or" }),
                b"block" | b"break" | b"continue" | b"define" | b"else" | b"end" | b"if" | b"range" | b"template"
                | b"with" => self.unexpected(context),
                _ => {
                    functions::find(text).map_or_else(|| refuse("function", " not defined"), |f| Ok(Term::Function(f)))
                }
            },
            Kind::End => mistake(token.at.start(), "unclosed left paren"),
            Kind::Close => mistake(token.at.start(), "unexpected right paren"),
            Kind::Pipe | Kind::Comma | Kind::Declare | Kind::Assign | Kind::Other => self.unexpected(context),
        }
    }

    /// The value of a string literal. It has the marks of its source, which text given to `tpl` can have.
    pub(super) fn string(&self, token: Token) -> Parsing<Str> {
        let inside = Extent::new(token.at.start() + 1, token.at.end() - 1);
        let body = self.text(inside);
        let value = if token.kind == Kind::RawString { Some(literal::raw_string(body)) } else { literal::string(body) };
        match value {
            Some(value) if self.source.is_marked() => Ok(value.with_marks(self.source.marks_in(inside.range()))),
            Some(value) => Ok(value),
            None => mistake(token.at.start(), "invalid syntax in quoted string"),
        }
    }
}
