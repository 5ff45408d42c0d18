//! A position in a script's text.

#[derive(Clone)]
pub(super) struct Cursor<'a> {
    pub rest: &'a str,
    /// The first line is 1.
    pub line: usize,
}

impl<'a> Cursor<'a> {
    pub fn new(text: &'a str) -> Self {
        Self {
            rest: text,
            line: 1,
        }
    }

    pub fn peek(&self) -> Option<char> {
        self.rest.chars().next()
    }

    pub fn next_char(&mut self) -> Option<char> {
        let character = self.peek()?;
        self.advance(character.len_utf8());
        Some(character)
    }

    /// Skips `prefix`, and returns whether it was there.
    pub fn skip(&mut self, prefix: &str) -> bool {
        let is_there = self.rest.starts_with(prefix);
        if is_there {
            self.advance(prefix.len());
        }
        is_there
    }

    pub fn take_while(&mut self, wanted: impl Fn(char) -> bool) -> &'a str {
        let length = self.rest.find(|c| !wanted(c)).unwrap_or(self.rest.len());
        self.advance(length)
    }

    /// Returns the text before `end`, and skips both.
    pub fn take_through(&mut self, end: &str) -> Option<&'a str> {
        let text = self.advance(self.rest.find(end)?);
        self.advance(end.len());
        Some(text)
    }

    pub fn skip_to_line_end(&mut self) {
        self.take_while(|c| c != '\n');
    }

    /// Skips to after the `)` that matches a `(` which has just been read.
    pub fn skip_parentheses(&mut self, escape: char) -> Option<()> {
        let mut depth = 1;
        let mut quote = None;
        while depth > 0 {
            match self.next_char()? {
                character if character == escape => drop(self.next_char()),
                character if quote == Some(character) => quote = None,
                _ if quote.is_some() => {}
                character @ ('\'' | '"') => quote = Some(character),
                '(' => depth += 1,
                ')' => depth -= 1,
                _ => {}
            }
        }
        Some(())
    }

    fn advance(&mut self, length: usize) -> &'a str {
        let (taken, rest) = self.rest.split_at(length);
        self.line += taken.matches('\n').count();
        self.rest = rest;
        taken
    }
}
