//! fish.

use super::{
    cursor::Cursor,
    script::{Action, Block, BlockEnd, Script, names},
    word::{Part, Word, is_name_char},
};

pub(super) fn parse(text: &str, script: &mut Script) {
    let mut cursor = Cursor::new(text);
    while cursor.peek().is_some() && !script.is_refused() {
        let Some(words) = script.read_or_skip_line(&mut cursor, read_words) else {
            continue;
        };
        add_command(&words, script);
        if cursor.skip("&&") {
            script.and();
        } else if cursor.skip("||") {
            script.or();
        } else if cursor.next_char() != Some('|') {
            script.end_list();
        }
    }
}

fn add_command(mut words: &[Word], script: &mut Script) {
    while let [first, rest @ ..] = words {
        match first.literal() {
            Some("and") => script.and(),
            Some("or") => script.or(),
            Some("begin") => script.open(BlockEnd::Keyword, Some(Block::Conditional)),
            _ => break,
        }
        words = rest;
    }
    let [first, arguments @ ..] = words else {
        return;
    };
    let first_argument = arguments
        .first()
        .and_then(Word::literal)
        .unwrap_or_default();
    match first.literal().unwrap_or_default() {
        "function" => script.open(BlockEnd::Keyword, Some(Block::Named(first_argument.into()))),
        "if" | "while" | "switch" => script.open(BlockEnd::Keyword, Some(Block::Conditional)),
        "for" => {
            script.open(BlockEnd::Keyword, Some(Block::Conditional));
            script.assign(first_argument, Word::unknown());
        }
        "else" | "case" => script.next_branch(BlockEnd::Keyword),
        "end" => script.close(BlockEnd::Keyword),
        "set" => add_set(arguments, script),
        "alias" | "abbr" => add_alias(arguments, script),
        _ => script.command(words),
    }
}

fn add_set(arguments: &[Word], script: &mut Script) {
    let option_count = arguments.iter().take_while(|word| word.is_option()).count();
    let (options, operands) = arguments.split_at(option_count);
    let has_option = |letter: char, long: &str| {
        let mut texts = options.iter().filter_map(Word::literal);
        texts.any(|text| text == long || (!text.starts_with("--") && text.contains(letter)))
    };
    if has_option('q', "--query") {
        return script.push(Action::Run(arguments.to_vec()));
    }
    if has_option('e', "--erase") {
        for name in names(operands) {
            script.push(Action::Unset(name.into()));
        }
        return;
    }
    let Some(name) = operands.first().and_then(Word::literal) else {
        return;
    };
    let extends_list = has_option('a', "--append") || has_option('p', "--prepend");
    match &operands[1..] {
        [] => script.assign(name, Word::default()),
        [value] if !extends_list => script.assign(name, value.clone()),
        _ => script.assign(name, Word::unknown()),
    }
}

fn add_alias(arguments: &[Word], script: &mut Script) {
    let operands: Vec<&Word> = arguments.iter().filter(|word| !word.is_option()).collect();
    if let [name, body] = operands[..]
        && let Some(name) = name.literal()
    {
        script.alias(name, &body.to_alias_body(), parse);
    } else if let [definition] = operands[..]
        && let Some((name, body)) = definition.split_at_equals()
    {
        script.alias(&name, &body.to_alias_body(), parse);
    }
}

fn ends_command(character: char) -> bool {
    matches!(character, '\n' | ';' | '|' | '&')
}

/// Reads one command. It is `None` if a quote or a parenthesis is not closed.
fn read_words(cursor: &mut Cursor) -> Option<Vec<Word>> {
    let mut words = Vec::new();
    loop {
        cursor.take_while(|c| c.is_whitespace() && c != '\n');
        match cursor.peek() {
            Some('#') => cursor.skip_to_line_end(),
            Some(character) if !ends_command(character) => {
                if !cursor.skip("\\\n") {
                    words.push(read_word(cursor)?);
                }
            }
            _ => return Some(words),
        }
    }
}

fn read_word(cursor: &mut Cursor) -> Option<Word> {
    let mut word = Word::default();
    while let Some(character) = cursor.peek() {
        // An `&` inside a word is plain text.
        if character.is_whitespace() || (ends_command(character) && character != '&') {
            break;
        }
        if cursor.rest.starts_with("&&") {
            break;
        }
        cursor.next_char();
        match character {
            '\'' | '"' => read_quoted(cursor, character, &mut word)?,
            '\\' => match cursor.next_char()? {
                '\n' => {}
                'n' => word.push_char('\n'),
                escaped if escaped.is_alphanumeric() => word.0.push(Part::Unknown),
                escaped => word.push_char(escaped),
            },
            '(' => {
                cursor.skip_parentheses('\\')?;
                word.0.push(Part::Unknown);
            }
            '{' if cursor.skip("$") => {
                word.0.push(read_variable(cursor)?);
                if !cursor.skip("}") {
                    word.0.push(Part::Unknown);
                }
            }
            '$' => word.0.push(read_variable(cursor)?),
            '{' | '*' => word.0.push(Part::Unknown),
            _ => word.push_char(character),
        }
    }
    Some(word)
}

fn read_quoted(cursor: &mut Cursor, quote: char, word: &mut Word) -> Option<()> {
    let is_double = quote == '"';
    loop {
        match cursor.next_char()? {
            character if character == quote => return Some(()),
            '$' if is_double => word.0.push(read_variable(cursor)?),
            '\\' if is_double && cursor.skip("\n") => {}
            '\\' if is_double && cursor.skip("$") => word.push_char('$'),
            '\\' if [Some(quote), Some('\\')].contains(&cursor.peek()) => {
                word.push_char(cursor.next_char()?);
            }
            character => word.push_char(character),
        }
    }
}

/// Reads what follows a `$`.
fn read_variable(cursor: &mut Cursor) -> Option<Part> {
    if cursor.skip("(") {
        cursor.skip_parentheses('\\')?;
        return Some(Part::Unknown);
    }
    let name = cursor.take_while(is_name_char);
    if name.is_empty() || name == "argv" || cursor.peek() == Some('[') {
        return Some(Part::Unknown);
    }
    Some(Part::Variable(name.into()))
}
