//! Working out the value and the scope of each assignment, without running anything.

use std::collections::{HashMap, HashSet};

use super::{
    family::FAMILIES,
    syntax::{Action, Block, Part, Statement, Word},
};
use crate::agents;

pub(super) const TOP_SCOPE: usize = 0;
/// A few lines such as `A=$A$A` would otherwise fill the memory.
const MAX_VALUE_LENGTH: usize = 16 * 1024;

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Resolved {
    Text(String),
    /// The value of a variable that the script does not set.
    Reference(String),
    /// Only running the script would give this value.
    Unknown,
    Unset,
    /// The line names the variable but does not set it, as in a comment.
    Inactive,
}

pub(super) struct Assignment {
    pub name: String,
    pub value: Resolved,
    pub line: usize,
    pub scope: usize,
    /// A line that cannot be read starts a new section.
    pub section: usize,
    /// A blank line, or a command that starts an agent, starts a new paragraph.
    pub paragraph: usize,
}

pub(super) struct Scope {
    parent: Option<usize>,
    /// The function or alias that it is in.
    pub name: Option<String>,
}

#[derive(Default)]
pub(super) struct Evaluation {
    /// These are in the order of the text.
    pub assignments: Vec<Assignment>,
    pub scopes: Vec<Scope>,
    /// The variables that were used in the value of another.
    pub referenced: HashSet<String>,
    pub unreadable_lines: Vec<usize>,
}

impl Evaluation {
    /// Whether `inner` is `outer`, or is somewhere in it.
    pub fn is_within(&self, inner: usize, outer: usize) -> bool {
        let mut scope = Some(inner);
        while let Some(index) = scope {
            if index == outer {
                return true;
            }
            scope = self.scopes[index].parent;
        }
        false
    }
}

type Values = HashMap<String, Resolved>;

struct Frame {
    scope: usize,
    block: Option<Block>,
    values: Values,
}

#[derive(Default)]
struct Evaluator {
    result: Evaluation,
    /// The open blocks. The first one is the script itself.
    frames: Vec<Frame>,
    /// The variables at the end of the script, which is what a function sees when it is called.
    final_values: Values,
    /// The variables that each function sets.
    functions: HashMap<String, Vec<String>>,
    paragraph: usize,
    /// The number of lines that have been looked at.
    lines_seen: usize,
}

pub(super) fn evaluate(text: &str, statements: &[Statement]) -> Evaluation {
    let lines: Vec<&str> = text.lines().collect();
    let mut first_pass = Evaluator::new(Values::new());
    first_pass.run(&lines, statements);
    let mut second_pass = Evaluator::new(first_pass.frames.swap_remove(0).values);
    second_pass.run(&lines, statements);
    second_pass.result
}

impl Evaluator {
    fn new(final_values: Values) -> Self {
        let mut evaluator = Self {
            final_values,
            ..Self::default()
        };
        evaluator.open(None);
        evaluator
    }

    fn run(&mut self, lines: &[&str], statements: &[Statement]) {
        for group in statements.chunk_by(|a, b| a.first_line == b.first_line) {
            self.pass_lines(lines, group[0].first_line - 1, &[]);
            let start = self.result.assignments.len();
            for statement in group {
                self.execute(statement);
            }
            let assigned = &self.result.assignments[start..];
            let assigned: Vec<String> = assigned.iter().map(|each| each.name.clone()).collect();
            let last_line = group.iter().map(|statement| statement.last_line).max();
            self.pass_lines(lines, last_line.unwrap_or_default(), &assigned);
        }
        self.pass_lines(lines, lines.len(), &[]);
    }

    /// Looks at the lines up to `last_line` for a URL or a key that no statement has set.
    fn pass_lines(&mut self, lines: &[&str], last_line: usize, assigned: &[String]) {
        while self.lines_seen < last_line.min(lines.len()) {
            let line = lines[self.lines_seen];
            self.lines_seen += 1;
            if line.trim().is_empty() {
                self.paragraph += 1;
            }
            for name in FAMILIES.iter().flat_map(|family| family.named_in(line)) {
                if !assigned.iter().any(|each| each == name) {
                    self.record(name, Resolved::Inactive, self.lines_seen);
                }
            }
        }
    }

    fn execute(&mut self, statement: &Statement) {
        let line = statement.first_line;
        match &statement.action {
            Action::Open(block) => self.open(Some(block.clone())),
            Action::Close => self.close(),
            Action::Assign(assignments) => {
                let words = assignments.iter().map(|(_, word)| word);
                let values: Vec<Resolved> = words.map(|word| self.resolve(word)).collect();
                for ((name, _), value) in assignments.iter().zip(values) {
                    self.set(name, value, line);
                }
            }
            Action::Unset(name) => self.set(name, Resolved::Unset, line),
            Action::Run(words) => self.run_command(words, line),
            Action::Unreadable => self.result.unreadable_lines.push(line),
        }
    }

    fn open(&mut self, block: Option<Block>) {
        let parent = self.frames.last().map(|frame| frame.scope);
        let name = match &block {
            Some(Block::Named(name)) => Some(name.clone()),
            _ => parent.and_then(|parent| self.result.scopes[parent].name.clone()),
        };
        self.frames.push(Frame {
            scope: self.result.scopes.len(),
            block,
            values: Values::new(),
        });
        self.result.scopes.push(Scope { parent, name });
    }

    fn close(&mut self) {
        let Some(frame) = self.frames.pop_if(|frame| frame.block.is_some()) else {
            return;
        };
        let names = frame.values.into_keys().collect();
        match frame.block {
            Some(Block::Conditional) => self.forget(names),
            Some(Block::Named(name)) => drop(self.functions.insert(name, names)),
            _ => {}
        }
    }

    /// These variables may have been changed.
    fn forget(&mut self, names: Vec<String>) {
        for name in names {
            self.frame().values.insert(name, Resolved::Unknown);
        }
    }

    fn frame(&mut self) -> &mut Frame {
        self.frames.last_mut().expect("the first frame stays open")
    }

    fn set(&mut self, name: &str, value: Resolved, line: usize) {
        self.frame().values.insert(name.into(), value.clone());
        self.record(name, value, line);
    }

    fn record(&mut self, name: &str, value: Resolved, line: usize) {
        let scope = self.frame().scope;
        self.result.assignments.push(Assignment {
            name: name.into(),
            value,
            line,
            scope,
            section: self.result.unreadable_lines.len(),
            paragraph: self.paragraph,
        });
    }

    fn run_command(&mut self, words: &[Word], line: usize) {
        let path = words[0].literal().unwrap_or_default();
        if let Some(names) = self.functions.get(path) {
            self.forget(names.clone());
        }
        let program = path.rsplit(['/', '\\']).next();
        let Some(agent) = agents::all().find(|agent| Some(agent.command) == program) else {
            return;
        };
        if let Some(model) = model_argument(words) {
            let value = self.resolve(&model);
            self.record(agent.protocols[0].variables().model, value, line);
        }
        self.paragraph += 1;
    }

    fn resolve(&mut self, word: &Word) -> Resolved {
        let mut values: Vec<Resolved> = word.0.iter().map(|part| self.part(part)).collect();
        values.retain(|value| *value != Resolved::Text(String::new()));
        if let [reference @ Resolved::Reference(_)] = &values[..] {
            return reference.clone();
        }
        let mut text = String::new();
        for value in values {
            match value {
                Resolved::Text(part) if text.len() + part.len() <= MAX_VALUE_LENGTH => {
                    text += &part;
                }
                Resolved::Unset => {}
                _ => return Resolved::Unknown,
            }
        }
        Resolved::Text(text)
    }

    fn part(&mut self, part: &Part) -> Resolved {
        match part {
            Part::Text(text) => Resolved::Text(text.clone()),
            Part::Unknown => Resolved::Unknown,
            Part::Variable(name) => self.look_up(name),
            Part::VariableOr {
                name,
                default,
                replaces_empty,
            } => match self.look_up(name) {
                reference @ Resolved::Reference(_) if default.0.is_empty() => reference,
                Resolved::Reference(_) | Resolved::Unset => self.resolve(default),
                Resolved::Text(text) if text.is_empty() && *replaces_empty => self.resolve(default),
                value => value,
            },
        }
    }

    fn look_up(&mut self, name: &str) -> Resolved {
        self.result.referenced.insert(name.into());
        let mut runs_later = false;
        for frame in self.frames.iter().rev() {
            if let Some(value) = frame.values.get(name) {
                // If the variable changes after a function, it is not clear which value was meant.
                let changes = frame.block.is_none() && self.final_values.get(name) != Some(value);
                if runs_later && changes {
                    return Resolved::Unknown;
                }
                return value.clone();
            }
            runs_later |= matches!(frame.block, Some(Block::Named(_)));
        }
        match self.final_values.get(name) {
            Some(value) if runs_later => value.clone(),
            // This is one of PowerShell's own variables, which no other program can read.
            _ if name.starts_with('$') => Resolved::Unknown,
            _ => Resolved::Reference(name.into()),
        }
    }
}

fn model_argument(words: &[Word]) -> Option<Word> {
    for (index, word) in words.iter().enumerate() {
        if matches!(word.literal(), Some("--model" | "-m")) {
            return words.get(index + 1).cloned();
        }
        if let Some((option, value)) = word.split_at_equals()
            && option == "--model"
        {
            return Some(value);
        }
    }
    None
}
