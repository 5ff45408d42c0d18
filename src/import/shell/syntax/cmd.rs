//! cmd, and its batch files. Names are not case-sensitive, so they become upper case.

use std::mem;

use super::{
    cursor::Cursor,
    script::{Action, Block, BlockEnd, Script},
    word::{Part, Word, is_name, is_name_char},
};

pub(super) fn parse(text: &str, script: &mut Script) {
    let mut cursor = Cursor::new(text);
    while cursor.peek().is_some() && !script.is_refused() {
        cursor.take_while(|c| c.is_whitespace() || c == '@' || c == '&' || c == '|');
        script.set_lines(cursor.line, cursor.line);
        let keyword = cursor
            .rest
            .split(char::is_whitespace)
            .next()
            .unwrap_or_default();
        if keyword.eq_ignore_ascii_case("rem") || keyword.starts_with("::") {
            cursor.skip_to_line_end();
        } else if let Some(label) = keyword.strip_prefix(':') {
            if script.is_open(BlockEnd::Keyword) {
                script.close(BlockEnd::Keyword);
            }
            script.open(BlockEnd::Keyword, Some(Block::Named(label.into())));
            cursor.skip_to_line_end();
        } else if cursor.skip(")") {
            script.close(BlockEnd::Parenthesis);
        } else if cursor.skip("(") {
            script.open(BlockEnd::Parenthesis, Some(Block::Conditional));
        } else {
            let first_line = cursor.line;
            let is_header = ["if", "else", "for"].contains(&keyword.to_lowercase().as_str());
            let in_block = script.is_open(BlockEnd::Parenthesis);
            let command = read_command(&mut cursor, is_header, in_block);
            script.set_lines(first_line, cursor.line);
            add_command(&command, script);
            // Everything in the rest of the line depends on the same condition.
            if is_header && cursor.peek() == Some('&') {
                cursor.skip_to_line_end();
            }
        }
    }
}

/// Reads up to the next command, and removes the escapes. A header, such as `if`, ends at `(`.
fn read_command(cursor: &mut Cursor, is_header: bool, in_block: bool) -> String {
    let mut command = String::new();
    let mut is_quoted = false;
    while let Some(character) = cursor.peek() {
        let is_separator = match character {
            '&' | '|' => true,
            '(' => is_header,
            ')' => in_block,
            _ => false,
        };
        if character == '\n' || (is_separator && !is_quoted) {
            break;
        }
        cursor.next_char();
        if character == '^' && !is_quoted {
            command.extend(cursor.next_char().filter(|escaped| *escaped != '\n'));
            continue;
        }
        is_quoted ^= character == '"';
        command.push(character);
    }
    command
}

fn add_command(command: &str, script: &mut Script) {
    let (name, arguments) = command
        .split_once(char::is_whitespace)
        .unwrap_or((command, ""));
    match name.to_lowercase().as_str() {
        "set" => add_set(arguments.trim(), script),
        "doskey" => {
            if let Some((name, body)) = arguments.split_once('=') {
                let body = body.replace("$T", "&").replace("$t", "&");
                script.alias(name.trim(), &body, parse);
            }
        }
        _ if command.matches('"').count() % 2 == 1 => script.unreadable(),
        _ => script.command(&split_words(command)),
    }
}

fn add_set(arguments: &str, script: &mut Script) {
    let Some((target, value)) = arguments.split_once('=') else {
        return;
    };
    let name = target.rsplit([' ', '"']).find(|part| !part.is_empty());
    let name = name.unwrap_or_default().to_uppercase();
    // `/p` asks the user, and `/a` calculates.
    if target.starts_with('/') {
        return script.assign(&name, Word::unknown());
    }
    // cmd would keep the quotes in `NAME="value"`, but no URL or key is meant to have them.
    let value = if target.starts_with('"') || value.starts_with('"') {
        let Some((inside, _)) = value.rsplit_once('"') else {
            return script.unreadable();
        };
        inside.trim_start_matches('"')
    } else {
        value
    };
    if value.is_empty() {
        script.push(Action::Unset(name));
    } else {
        script.assign(&name, parse_word(value));
    }
}

fn split_words(command: &str) -> Vec<Word> {
    let mut texts = Vec::new();
    let mut text = String::new();
    let mut is_quoted = false;
    for character in command.chars() {
        if character.is_whitespace() && !is_quoted {
            texts.push(mem::take(&mut text));
        } else {
            is_quoted ^= character == '"';
            text.push(character);
        }
    }
    texts.push(text);
    texts.retain(|text| !text.is_empty());
    texts
        .iter()
        .map(|text| parse_word(&text.replace('"', "")))
        .collect()
}

fn parse_word(text: &str) -> Word {
    let mut word = Word::default();
    let mut cursor = Cursor::new(text);
    while let Some(character) = cursor.next_char() {
        if character != '%' && character != '!' {
            word.push_char(character);
            continue;
        }
        let mut after = cursor.clone();
        let name = after.take_while(is_name_char);
        if is_name(name) && after.next_char() == Some(character) {
            word.0.push(Part::Variable(name.to_uppercase()));
            cursor = after;
        } else if character == '!' || cursor.skip("%") {
            word.push_char(character);
        } else {
            // This is an argument such as `%1`, or a part of a variable.
            word.0.push(Part::Unknown);
        }
    }
    word
}
