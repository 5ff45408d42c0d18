//! The agent's own log of its requests, which the vendors' client libraries can print.
//!
//! It shows what the proxy cannot: the path of an encrypted request, and the requests of an agent
//! whose own settings override the proxy variables.

use url::Url;

use crate::{launch::FinishedRun, wire::Protocol};

/// These make the libraries print a line for each request. At these levels it has no key.
pub(super) const VARIABLES: [(&str, &str); 3] = [
    ("ANTHROPIC_LOG", "info"),
    ("OPENAI_LOG", "info"),
    // This selects the usual errors, and each event that has a field named `url`.
    ("RUST_LOG", "error,[{url}]=debug"),
];
/// The status is at most this far after the URL, as in "URL succeeded with status 200".
const MAX_WORDS_TO_STATUS: usize = 4;

pub(super) struct LoggedPrompt {
    pub url: Url,
    pub was_answered: bool,
}

pub(super) fn prompts(run: &FinishedRun) -> Vec<LoggedPrompt> {
    let lines = run.stdout.lines().chain(run.stderr.lines());
    lines.filter_map(parse_line).collect()
}

fn parse_line(line: &str) -> Option<LoggedPrompt> {
    let words: Vec<&str> = line.split_whitespace().collect();
    (0..words.len()).find_map(|start| parse_words(&words[start..]))
}

fn parse_words(words: &[&str]) -> Option<LoggedPrompt> {
    let [method, url, rest @ ..] = words else {
        return None;
    };
    if !value_of(method, "method=").eq_ignore_ascii_case("post") {
        return None;
    }
    let url = Url::parse(value_of(url, "url=")).ok()?;
    Protocol::split_route(url.path())?;
    let mut next_words = rest.iter().take(MAX_WORDS_TO_STATUS);
    let was_answered = next_words.any(|word| value_of(word, "status=") == "200");
    Some(LoggedPrompt { url, was_answered })
}

/// Some libraries label each value, and others do not.
fn value_of<'a>(word: &'a str, label: &str) -> &'a str {
    word.strip_prefix(label).unwrap_or(word)
}

#[cfg(test)]
mod tests {
    use super::*;

    const URL: &str = "https://g.example/v1/messages?beta=true";

    #[test]
    fn each_librarys_line_gives_the_url_and_the_result() {
        for (line, was_answered) in [
            (
                "[log_78c2a7] post URL succeeded with status 200 in 9ms",
                true,
            ),
            (
                "[log_78c2a7] post URL failed with status 500 in 200 ms",
                false,
            ),
            (
                "DEBUG a::b: Request completed method=POST url=URL status=200 OK",
                true,
            ),
            ("HTTP Request: POST URL \"HTTP/1.1 200 OK\"", true),
        ] {
            let prompt = parse_line(&line.replace("URL", URL)).unwrap();
            assert_eq!(prompt.url.as_str(), URL);
            assert_eq!(prompt.was_answered, was_answered, "{line}");
        }
    }

    #[test]
    fn other_requests_are_not_prompts() {
        assert!(parse_line(&format!("get {URL} succeeded with status 200")).is_none());
        assert!(parse_line("post https://g.example/events 200").is_none());
    }
}
