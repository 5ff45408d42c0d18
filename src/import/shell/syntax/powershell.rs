//! PowerShell.
//!
//! Names are not case-sensitive, so they become upper case. `$env:NAME` becomes `NAME`, and the
//! script's own `$name` keeps its `$`, so that the two stay apart.

use super::{
    cursor::Cursor,
    script::{Action, Block, BlockEnd, Script},
    word::{Part, Word, is_name_char},
};

const ESCAPE: char = '`';
const NULL: &str = "$NULL";

enum Lexeme {
    /// A word without quotes, such as a command.
    Bare(String),
    Quoted(Word),
    Variable(String),
    Symbol(char),
}

pub(super) fn parse(text: &str, script: &mut Script) {
    let mut cursor = Cursor::new(text);
    let mut function_name = None;
    while cursor.peek().is_some() && !script.is_refused() {
        let Some(lexemes) = script.read_or_skip_line(&mut cursor, read_statement) else {
            continue;
        };
        match &lexemes[..] {
            [Lexeme::Bare(keyword), Lexeme::Bare(name), ..]
                if keyword.eq_ignore_ascii_case("function") =>
            {
                function_name = Some(name.clone());
            }
            _ => add_statement(&lexemes, script),
        }
        match cursor.next_char() {
            Some('{') => {
                let block = function_name
                    .take()
                    .map_or(Block::Conditional, Block::Named);
                script.open(BlockEnd::Brace, Some(block));
            }
            Some('}') => script.close(BlockEnd::Brace),
            _ => {}
        }
    }
}

fn add_statement(lexemes: &[Lexeme], script: &mut Script) {
    use Lexeme::{Bare, Symbol, Variable};
    match lexemes {
        [Variable(name), Symbol('='), value @ ..] => assign(name, evaluate(value), script),
        [Variable(name), Symbol('+'), Symbol('='), ..] => script.assign(name, Word::unknown()),
        [Bare(method), Symbol('('), arguments @ .., Symbol(')')]
            if method
                .to_lowercase()
                .ends_with("environment]::setenvironmentvariable") =>
        {
            let mut values = arguments
                .split(|each| matches!(each, Symbol(',')))
                .map(evaluate);
            if let Some(name) = values.next()
                && let Some(name) = name.literal()
                && let Some(value) = values.next()
            {
                assign(&name.to_uppercase(), value, script);
            }
        }
        [Symbol('&'), command @ ..] | command => add_command(command, script),
    }
}

fn assign(name: &str, value: Word, script: &mut Script) {
    if value.0 == [Part::Variable(NULL.into())] {
        script.push(Action::Unset(name.into()));
    } else {
        script.assign(name, value);
    }
}

fn add_command(lexemes: &[Lexeme], script: &mut Script) {
    let words: Vec<Word> = lexemes.iter().map(to_argument).collect();
    let [command, arguments @ ..] = &words[..] else {
        return;
    };
    let operands: Vec<&Word> = arguments.iter().filter(|word| !word.is_option()).collect();
    match command
        .literal()
        .unwrap_or_default()
        .to_lowercase()
        .as_str()
    {
        "remove-item" | "ri" | "rm" | "del" => {
            for name in operands.into_iter().filter_map(variable_in_path) {
                script.push(Action::Unset(name));
            }
        }
        "set-item" | "new-item" => {
            if let [path, value] = operands[..]
                && let Some(name) = variable_in_path(path)
            {
                script.assign(&name, value.clone());
            }
        }
        _ => script.command(&words),
    }
}

/// The name in a path such as `Env:\NAME`.
fn variable_in_path(path: &Word) -> Option<String> {
    let path = path.literal()?.to_uppercase();
    Some(
        path.strip_prefix("ENV:")?
            .trim_start_matches(['\\', '/'])
            .into(),
    )
}

fn to_argument(lexeme: &Lexeme) -> Word {
    match lexeme {
        Lexeme::Bare(text) => Word(vec![Part::Text(text.clone())]),
        Lexeme::Quoted(word) => word.clone(),
        Lexeme::Variable(name) => Word(vec![Part::Variable(name.clone())]),
        Lexeme::Symbol(_) => Word::unknown(),
    }
}

/// The value of a number, or of strings and variables that are joined by `+`.
fn evaluate(expression: &[Lexeme]) -> Word {
    let mut word = Word::default();
    for term in expression.split(|each| matches!(each, Lexeme::Symbol('+'))) {
        match term {
            [Lexeme::Bare(text)] if expression.len() == 1 && text.parse::<u64>().is_ok() => {
                word.push_text(text);
            }
            [single @ (Lexeme::Quoted(_) | Lexeme::Variable(_))] => {
                word.0.extend(to_argument(single).0);
            }
            _ => return Word::unknown(),
        }
    }
    word
}

/// Reads up to a separator or a brace. It is `None` if a quote or a comment is not closed.
fn read_statement(cursor: &mut Cursor) -> Option<Vec<Lexeme>> {
    let mut lexemes = Vec::new();
    loop {
        let needs_more = matches!(lexemes.last(), Some(Lexeme::Symbol('=' | '+' | ',' | '(')));
        let closes_next = cursor.peek() == Some('\n') && cursor.rest.trim_start().starts_with(')');
        match cursor.peek() {
            Some('\n') if needs_more || closes_next => drop(cursor.next_char()),
            None | Some('\n' | ';' | '{' | '}') => return Some(lexemes),
            Some('&') if cursor.skip("&") && cursor.peek() == Some('&') => return Some(lexemes),
            Some('&') => lexemes.push(Lexeme::Symbol('&')),
            Some('#') => cursor.skip_to_line_end(),
            Some('<') if cursor.skip("<#") => drop(cursor.take_through("#>")?),
            Some(ESCAPE) if cursor.skip("`\n") => {}
            Some(space) if space.is_whitespace() => drop(cursor.next_char()),
            Some(_) => lexemes.push(read_lexeme(cursor)?),
        }
    }
}

fn read_lexeme(cursor: &mut Cursor) -> Option<Lexeme> {
    for (start, end) in [("@\"", "\n\"@"), ("@'", "\n'@")] {
        if cursor.skip(start) {
            cursor.take_through(end)?;
            return Some(Lexeme::Quoted(Word::unknown()));
        }
    }
    let first = cursor.next_char()?;
    let lexeme = match first {
        '=' | '+' | ',' | '(' | ')' | '|' => Lexeme::Symbol(first),
        '$' => match read_variable(cursor)? {
            Part::Variable(name) => Lexeme::Variable(name),
            _ => Lexeme::Quoted(Word::unknown()),
        },
        _ if is_double_quote(first) => Lexeme::Quoted(read_string(cursor, is_double_quote)?),
        _ if is_single_quote(first) => Lexeme::Quoted(read_string(cursor, is_single_quote)?),
        _ => {
            let rest = cursor.take_while(|c| !c.is_whitespace() && !";,(){}|&'\"$".contains(c));
            Lexeme::Bare(format!("{first}{rest}"))
        }
    };
    Some(lexeme)
}

/// PowerShell accepts the curved quotes of word processors too.
fn is_double_quote(character: char) -> bool {
    matches!(character, '"' | '\u{201c}' | '\u{201d}')
}

fn is_single_quote(character: char) -> bool {
    matches!(character, '\'' | '\u{2018}' | '\u{2019}')
}

fn read_string(cursor: &mut Cursor, is_quote: fn(char) -> bool) -> Option<Word> {
    let expands = is_quote('"');
    let mut word = Word::default();
    loop {
        match cursor.next_char()? {
            quote if is_quote(quote) => {
                if !cursor.peek().is_some_and(is_quote) {
                    return Some(word);
                }
                word.push_char(cursor.next_char()?);
            }
            '$' if expands => word.0.push(read_variable(cursor)?),
            ESCAPE if expands => match cursor.next_char()? {
                'n' => word.push_char('\n'),
                escaped if escaped.is_alphanumeric() => word.0.push(Part::Unknown),
                escaped => word.push_char(escaped),
            },
            character => word.push_char(character),
        }
    }
}

/// Reads what follows a `$`.
fn read_variable(cursor: &mut Cursor) -> Option<Part> {
    if cursor.skip("(") {
        // `$($name)` is the usual way to end a name inside a string.
        let mut inner = cursor.clone();
        if inner.skip("$") {
            let part = variable_part(inner.take_while(is_variable_char));
            if inner.skip(")") {
                *cursor = inner;
                return Some(part);
            }
        }
        cursor.skip_parentheses(ESCAPE)?;
        return Some(Part::Unknown);
    }
    if cursor.skip("{") {
        return Some(variable_part(cursor.take_through("}")?));
    }
    Some(variable_part(cursor.take_while(is_variable_char)))
}

fn is_variable_char(character: char) -> bool {
    is_name_char(character) || character == ':'
}

fn variable_part(name: &str) -> Part {
    let name = name.to_uppercase();
    match name.split_once(':') {
        Some(("ENV", name)) => Part::Variable(name.into()),
        Some(("GLOBAL" | "SCRIPT" | "LOCAL", name)) => Part::Variable(format!("${name}")),
        None if !name.is_empty() => Part::Variable(format!("${name}")),
        _ => Part::Unknown,
    }
}
