//! The statements of a script, and the commands that mean the same in every shell.

use super::{
    cursor::Cursor,
    word::{Word, is_name},
};

/// Real scripts stay far below these limits, and a hostile one must not take long.
pub(super) const MAX_DEPTH: usize = 64;
const MAX_UNREADABLE_LINES: usize = 100;

#[derive(Debug, thiserror::Error)]
#[error(
    "This script is nested too deeply, or too many of its quotes and brackets are not closed. \
     Import only the lines that set up a gateway."
)]
pub struct TooDeep;

pub struct Statement {
    pub first_line: usize,
    pub last_line: usize,
    pub action: Action,
}

pub enum Action {
    Open(Block),
    Close,
    /// All the values are worked out before any of them is set.
    Assign(Vec<(String, Word)>),
    Unset(String),
    Run(Vec<Word>),
    Unreadable,
}

#[derive(Clone, PartialEq)]
pub enum Block {
    /// A function or an alias. It runs later, if at all.
    Named(String),
    /// It may or may not run.
    Conditional,
    /// A subshell, or one command with its own variables.
    Isolated,
}

/// What ends an open block.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum BlockEnd {
    Brace,
    Parenthesis,
    Fi,
    Done,
    Esac,
    /// The word `end` in fish, or the next label in cmd.
    Keyword,
    /// The end of a list such as `test && command`.
    List,
    /// The end of an alias's text. Nothing in the text can close a block outside it.
    Alias,
}

struct OpenBlock {
    end: BlockEnd,
    /// A plain group has none, because it does not change where variables apply.
    block: Option<Block>,
}

#[derive(Default)]
pub(super) struct Script {
    statements: Vec<Statement>,
    open_blocks: Vec<OpenBlock>,
    first_line: usize,
    last_line: usize,
    unreadable_lines: usize,
    is_refused: bool,
}

impl Script {
    pub fn finish(self) -> Result<Vec<Statement>, TooDeep> {
        if self.is_refused {
            return Err(TooDeep);
        }
        Ok(self.statements)
    }

    pub fn is_refused(&self) -> bool {
        self.is_refused
    }

    pub fn refuse(&mut self) {
        self.is_refused = true;
    }

    /// Reads one statement with `read`. If that fails, its first line is noted as unreadable, and
    /// the cursor moves to the end of that line.
    pub fn read_or_skip_line<T>(
        &mut self,
        cursor: &mut Cursor,
        read: fn(&mut Cursor) -> Option<T>,
    ) -> Option<T> {
        let start = cursor.clone();
        let Some(statement) = read(cursor) else {
            *cursor = start;
            cursor.skip_to_line_end();
            self.set_lines(cursor.line, cursor.line);
            self.unreadable();
            return None;
        };
        self.set_lines(start.line, cursor.line);
        Some(statement)
    }

    /// Says where the next statements are. Those in an alias keep the alias's lines.
    pub fn set_lines(&mut self, first: usize, last: usize) {
        if !self
            .open_blocks
            .iter()
            .any(|open| open.end == BlockEnd::Alias)
        {
            self.first_line = first;
            self.last_line = last;
        }
    }

    pub fn push(&mut self, action: Action) {
        self.statements.push(Statement {
            first_line: self.first_line,
            last_line: self.last_line,
            action,
        });
    }

    pub fn assign(&mut self, name: &str, value: Word) {
        self.push(Action::Assign(vec![(name.into(), value)]));
    }

    pub fn unreadable(&mut self) {
        self.push(Action::Unreadable);
        self.unreadable_lines += 1;
        if self.unreadable_lines > MAX_UNREADABLE_LINES {
            self.refuse();
        }
    }

    pub fn open(&mut self, end: BlockEnd, block: Option<Block>) {
        if self.open_blocks.len() >= MAX_DEPTH {
            return self.refuse();
        }
        if let Some(block) = block.clone() {
            self.push(Action::Open(block));
        }
        self.open_blocks.push(OpenBlock { end, block });
    }

    pub fn is_open(&self, end: BlockEnd) -> bool {
        self.position_of(end).is_some()
    }

    pub fn is_innermost(&self, end: BlockEnd) -> bool {
        self.open_blocks.last().is_some_and(|open| open.end == end)
    }

    fn position_of(&self, end: BlockEnd) -> Option<usize> {
        let mut blocks = self.open_blocks.iter();
        let position = blocks.rposition(|open| open.end == end || open.end == BlockEnd::Alias)?;
        (self.open_blocks[position].end == end).then_some(position)
    }

    /// Closes the innermost block that has this end, and any block that is still open in it.
    pub fn close(&mut self, end: BlockEnd) {
        let Some(position) = self.position_of(end) else {
            return self.push(Action::Unreadable);
        };
        for open in self.open_blocks.split_off(position) {
            if open.block.is_some() {
                self.push(Action::Close);
            }
        }
    }

    /// Handles `else`, or the next case.
    pub fn next_branch(&mut self, end: BlockEnd) {
        self.close(end);
        self.open(end, Some(Block::Conditional));
    }

    /// Handles `&&`. What follows it is conditional, unless the command before cannot fail.
    pub fn and(&mut self) {
        let may_fail = match self.statements.last().map(|last| &last.action) {
            Some(Action::Run(words)) => words[0].literal() != Some("echo"),
            Some(Action::Assign(_) | Action::Unset(_)) => false,
            _ => true,
        };
        if may_fail && !self.is_innermost(BlockEnd::List) {
            self.open(BlockEnd::List, Some(Block::Conditional));
        }
    }

    /// Handles `||`.
    pub fn or(&mut self) {
        self.end_list();
        self.open(BlockEnd::List, Some(Block::Conditional));
    }

    pub fn end_list(&mut self) {
        if self.is_innermost(BlockEnd::List) {
            self.close(BlockEnd::List);
        }
    }

    pub fn alias(&mut self, name: &str, body: &str, parse: fn(&str, &mut Self)) {
        self.open(BlockEnd::Alias, Some(Block::Named(name.into())));
        if !self.is_refused {
            parse(body, self);
            self.close(BlockEnd::Alias);
        }
    }

    /// Adds a simple command, which may start with assignments.
    pub fn command(&mut self, words: &[Word]) {
        let assignments: Vec<_> = words.iter().map_while(Word::as_assignment).collect();
        let words = &words[assignments.len()..];
        let is_prefix = !assignments.is_empty() && !words.is_empty();
        if is_prefix {
            self.push(Action::Open(Block::Isolated));
        }
        for (name, value) in assignments {
            self.assign(&name, value);
        }
        self.program(words, is_prefix);
        if is_prefix {
            self.push(Action::Close);
        }
    }

    fn program(&mut self, mut words: &[Word], is_isolated: bool) {
        while let [first, rest @ ..] = words
            && matches!(
                first.literal(),
                Some("command" | "builtin" | "exec" | "nohup" | "sudo")
            )
        {
            words = rest;
        }
        let [program, arguments @ ..] = words else {
            return;
        };
        match program.literal().unwrap_or_default() {
            "export" | "declare" | "typeset" | "local" | "readonly" => {
                let assignments = arguments.iter().filter_map(Word::as_assignment).collect();
                self.push(Action::Assign(assignments));
            }
            "unset" => {
                for name in names(arguments) {
                    self.push(Action::Unset(name.into()));
                }
            }
            "read" => {
                for name in names(arguments) {
                    self.assign(name, Word::unknown());
                }
            }
            "env" | "/usr/bin/env" => self.env(arguments, is_isolated),
            name if name.eq_ignore_ascii_case("setx") => self.setx(arguments),
            _ => self.push(Action::Run(words.to_vec())),
        }
    }

    fn env(&mut self, mut arguments: &[Word], is_isolated: bool) {
        if !is_isolated {
            self.push(Action::Open(Block::Isolated));
        }
        let mut assignments = Vec::new();
        while let [first, rest @ ..] = arguments {
            if let Some(assignment) = first.as_assignment() {
                assignments.push(assignment);
            } else if first.literal() == Some("-u")
                && let Some(name) = rest.first().and_then(Word::literal)
            {
                self.push(Action::Unset(name.into()));
                arguments = &rest[1..];
                continue;
            } else if !first.is_option() {
                break;
            }
            arguments = rest;
        }
        self.push(Action::Assign(assignments));
        if !arguments.is_empty() {
            self.push(Action::Run(arguments.to_vec()));
        }
        if !is_isolated {
            self.push(Action::Close);
        }
    }

    fn setx(&mut self, arguments: &[Word]) {
        let mut operands = arguments.to_vec();
        operands.retain(|word| !matches!(word.literal(), Some("/m" | "/M")));
        if let [name, value] = &operands[..]
            && let Some(name) = name.literal()
        {
            self.assign(&name.to_uppercase(), value.clone());
        }
    }
}

/// The arguments that are names of variables.
pub(super) fn names(arguments: &[Word]) -> impl Iterator<Item = &str> {
    let literals = arguments.iter().filter_map(Word::literal);
    literals.filter(|text| is_name(text))
}
