//! sh, bash and zsh.

use std::{iter::Peekable, mem, slice};

use brush_parser::{Token, TokenizerOptions, uncached_tokenize_str, unquote_str};

use super::{
    posix_word,
    script::{Block, BlockEnd, MAX_DEPTH, Script},
    word::{Word, is_name},
};

/// How far a quote may reach before it counts as not closed.
const MAX_CONTINUED_LINES: usize = 300;
/// The tokenizer calls itself for each nested expansion, and there is no cheap way to know how
/// many of them are nested.
const MAX_EXPANSIONS: usize = 100;
/// Each continued line is tokenized again with all the lines before it. This limits that work.
const MAX_TOKENIZED_BYTES: usize = 8 * 1024 * 1024;
/// The tokenizer panics on some malformed here-documents, so it never sees `<<`. It gets this
/// instead, which it reads as `<` and the start of a word.
const HIDDEN_HERE_OPERATOR: &str = "<\u{e000}";
const HERE_MARK: char = '\u{e000}';

type Tokens<'a> = Peekable<slice::Iter<'a, Token>>;

pub(super) fn parse(text: &str, script: &mut Script) {
    let lines: Vec<&str> = text.lines().collect();
    let mut reader = PosixReader {
        script,
        words: Vec::new(),
        function_name: None,
        here_tags: Vec::new(),
    };
    let mut start = 0;
    let mut tokenized_bytes = 0;
    while start < lines.len() && !reader.script.is_refused() {
        if is_too_deep(lines[start]) || tokenized_bytes > MAX_TOKENIZED_BYTES {
            return reader.script.refuse();
        }
        let Some((tokens, length)) = tokenize_next(&lines[start..], &mut tokenized_bytes) else {
            reader.script.set_lines(start + 1, start + 1);
            reader.script.unreadable();
            start += 1;
            continue;
        };
        reader.script.set_lines(start + 1, start + length);
        reader.read(&tokens);
        start += length;
        for tag in mem::take(&mut reader.here_tags) {
            // With no end, it is more likely a shift in arithmetic than a here-document.
            if let Some(end) = lines[start..].iter().position(|line| line.trim() == tag) {
                start += end + 1;
            }
        }
    }
}

fn is_too_deep(line: &str) -> bool {
    let mut depth: usize = 0;
    for character in line.chars() {
        match character {
            '(' | '{' => depth += 1,
            ')' | '}' => depth = depth.saturating_sub(1),
            _ => {}
        }
        if depth > MAX_DEPTH {
            return true;
        }
    }
    false
}

/// The tokens of the fewest lines that are complete, and the number of those lines.
fn tokenize_next(lines: &[&str], tokenized_bytes: &mut usize) -> Option<(Vec<Token>, usize)> {
    let mut text = String::new();
    let mut expansions = 0;
    for (index, line) in lines.iter().take(MAX_CONTINUED_LINES).enumerate() {
        for start in ["$(", "${", "$["] {
            expansions += line.matches(start).count();
        }
        if expansions > MAX_EXPANSIONS || *tokenized_bytes > MAX_TOKENIZED_BYTES {
            return None;
        }
        text += &line.replace("<<", HIDDEN_HERE_OPERATOR);
        text += "\n";
        *tokenized_bytes += text.len();
        let Ok(tokens) = uncached_tokenize_str(&text, &TokenizerOptions::default()) else {
            continue;
        };
        let last = tokens
            .iter()
            .rev()
            .map(Token::to_str)
            .find(|text| *text != "\n");
        let ends_with_newline = tokens.last().is_some_and(|token| token.to_str() == "\n");
        let is_continued =
            matches!(last, Some("&&" | "||" | "|")) || (line.ends_with('\\') && !ends_with_newline);
        if !is_continued || index + 1 == lines.len() {
            return Some((tokens, index + 1));
        }
    }
    None
}

struct PosixReader<'a> {
    script: &'a mut Script,
    /// The command so far, with its quotes.
    words: Vec<String>,
    /// The function whose body is the next block.
    function_name: Option<String>,
    /// The words that end the here-documents which follow this line.
    here_tags: Vec<String>,
}

impl PosixReader<'_> {
    fn read(&mut self, tokens: &[Token]) {
        let mut tokens = tokens.iter().peekable();
        while let Some(token) = tokens.next() {
            match token {
                Token::Word(word, _) => self.word(&word.replace(HERE_MARK, "<"), &mut tokens),
                Token::Operator(operator, _) => self.operator(operator, &mut tokens),
            }
        }
        self.end_command();
        self.script.end_list();
    }

    fn word(&mut self, word: &str, tokens: &mut Tokens) {
        // zsh needs no `;` before a closing brace.
        if word == "}" && (self.words.is_empty() || self.script.is_open(BlockEnd::Brace)) {
            self.end_command();
            return self.script.close(BlockEnd::Brace);
        }
        if !self.words.is_empty() {
            return self.words.push(word.into());
        }
        let conditional = Some(Block::Conditional);
        match word {
            "{" => {
                let block = self.function_name.take().map(Block::Named);
                self.script.open(BlockEnd::Brace, block);
            }
            "function" => {
                let name = tokens.next_if(|next| is_word(next) && next.to_str() != "{");
                self.function_name = name.map(|name| name.to_str().into());
            }
            "if" => self.script.open(BlockEnd::Fi, conditional),
            "elif" | "else" => self.script.next_branch(BlockEnd::Fi),
            "fi" => self.script.close(BlockEnd::Fi),
            "do" => self.script.open(BlockEnd::Done, conditional),
            "done" => self.script.close(BlockEnd::Done),
            "esac" => self.script.close(BlockEnd::Esac),
            "case" => {
                self.script.open(BlockEnd::Esac, conditional);
                self.words.push(word.into());
            }
            // `$` is a prompt that was copied with the command.
            "then" | "while" | "until" | "!" | "time" | "$" => {}
            _ => self.words.push(word.into()),
        }
    }

    fn operator(&mut self, operator: &str, tokens: &mut Tokens) {
        match operator {
            "(" => self.open_parenthesis(tokens),
            ")" if self.script.is_innermost(BlockEnd::Esac) => self.words.clear(),
            ")" => {
                self.end_command();
                self.script.close(BlockEnd::Parenthesis);
            }
            _ if operator.contains(['<', '>']) => self.redirection(tokens),
            _ => self.separator(operator, tokens),
        }
    }

    fn redirection(&mut self, tokens: &mut Tokens) {
        self.words.pop_if(|last| matches!(last.as_str(), "1" | "2"));
        let mut next_word = || tokens.next_if(|next| is_word(next)).map(Token::to_str);
        let Some(rest) = next_word().and_then(|target| target.strip_prefix(HERE_MARK)) else {
            return;
        };
        let tag = match rest.trim_start_matches('-') {
            "" => next_word(),
            tag => Some(tag),
        };
        self.here_tags.extend(tag.map(unquote_str));
    }

    fn separator(&mut self, operator: &str, tokens: &mut Tokens) {
        self.end_command();
        match operator {
            "&&" => self.script.and(),
            "||" => self.script.or(),
            "|" | "|&" => {}
            ";;" | ";&" | ";;&" => self.script.next_branch(BlockEnd::Esac),
            _ => self.script.end_list(),
        }
        while tokens.next_if(|next| next.to_str() == "\n").is_some() {}
    }

    fn open_parenthesis(&mut self, tokens: &mut Tokens) {
        let starts_list = self.words.last().is_some_and(|last| last.ends_with('='));
        if !starts_list && tokens.next_if(|next| next.to_str() == ")").is_some() {
            if let Some(name) = self.words.pop() {
                self.function_name = Some(name);
            }
            return self.words.clear();
        }
        if starts_list && let Some(assignment) = self.words.last_mut() {
            assignment.push_str("$@");
        }
        self.end_command();
        let block = self
            .function_name
            .take()
            .map_or(Block::Isolated, Block::Named);
        self.script.open(BlockEnd::Parenthesis, Some(block));
    }

    fn end_command(&mut self) {
        let mut sources = mem::take(&mut self.words);
        join_spaced_assignment(&mut sources);
        let words: Vec<Word> = sources.iter().map(|text| posix_word::parse(text)).collect();
        match &sources[..] {
            [first, ..] if first == "alias" => {
                for (name, body) in words.iter().filter_map(Word::split_at_equals) {
                    self.script.alias(&name, &body.to_alias_body(), parse);
                }
            }
            [first, name, ..] if first == "for" => self.script.assign(name, Word::unknown()),
            _ => self.script.command(&words),
        }
    }
}

fn is_word(token: &Token) -> bool {
    matches!(token, Token::Word(..))
}

/// A `.env` file may have `NAME = value`.
fn join_spaced_assignment(words: &mut Vec<String>) {
    let start = usize::from(words.first().is_some_and(|first| first == "export"));
    if let [name, equals, value] = &words[start..]
        && is_name(name)
        && equals == "="
    {
        *words = vec![format!("{name}={value}")];
    }
}
