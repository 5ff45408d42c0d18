//! Finding the parts of a known key that another program repeats.

use std::{collections::HashSet, ops::Range};

use base64::{Engine, engine::general_purpose::STANDARD_NO_PAD};
use serde_json::Value;

/// A shorter part tells little. Gateways show about four characters to say which key they mean.
const PART_LENGTH: usize = 8;
/// A short key is also hidden when this many of its characters are left out.
const OMITTED_LENGTH: usize = 4;
/// A shorter run of letters is more likely an ordinary word that the key happens to contain.
const MAX_WORD_LENGTH: usize = 11;
/// Base64 encodes groups of this many bytes.
const BASE64_GROUP: usize = 3;

/// Where `text` has the key or a large part of it, in any common encoding.
pub(super) fn find(text: &str, key: &str) -> Vec<Range<usize>> {
    if key.is_empty() {
        return Vec::new();
    }
    let normalized = normalize(text);
    let most_of_key = key.len().saturating_sub(OMITTED_LENGTH).max(OMITTED_LENGTH);
    let part_length = most_of_key.min(PART_LENGTH).min(key.len());

    let mut ranges = Vec::new();
    for spelling in escaped_spellings(key) {
        for range in common_parts(&normalized, &normalize(&spelling), part_length) {
            let part = &normalized[range.clone()];
            if part.len() >= most_of_key.min(key.len()) || !is_word(part) {
                ranges.push(range);
            }
        }
    }
    for spelling in encoded_spellings(key) {
        ranges.extend(common_parts(
            &normalized,
            &normalize(&spelling),
            PART_LENGTH,
        ));
    }
    ranges
}

fn is_word(part: &[u8]) -> bool {
    part.len() <= MAX_WORD_LENGTH && part.iter().all(u8::is_ascii_alphabetic)
}

/// Removes the differences of case, and those between the two alphabets of base64.
fn normalize(text: &str) -> Vec<u8> {
    let normalize_byte = |byte: u8| match byte {
        b'+' => b'-',
        b'/' => b'_',
        other => other.to_ascii_lowercase(),
    };
    text.bytes().map(normalize_byte).collect()
}

/// The key as it is, in a JSON string and in a URL.
fn escaped_spellings(key: &str) -> [String; 3] {
    let quoted = Value::from(key).to_string();
    let in_json = quoted[1..quoted.len() - 1].to_owned();
    let in_url = url::form_urlencoded::byte_serialize(key.as_bytes()).collect();
    [key.to_owned(), in_json, in_url]
}

/// The key in hex and in base64. The latter depends on how many bytes come before the key.
fn encoded_spellings(key: &str) -> Vec<String> {
    let mut spellings = vec![key.bytes().map(|byte| format!("{byte:02x}")).collect()];
    for skipped in 0..BASE64_GROUP.min(key.len()) {
        spellings.push(STANDARD_NO_PAD.encode(&key.as_bytes()[skipped..]));
    }
    spellings
}

/// The runs of `text` that consist of pieces of `spelling`, each at least `length` long.
fn common_parts(text: &[u8], spelling: &[u8], length: usize) -> Vec<Range<usize>> {
    let pieces: HashSet<&[u8]> = spelling.windows(length).collect();
    let mut parts: Vec<Range<usize>> = Vec::new();
    for (start, window) in text.windows(length).enumerate() {
        if !pieces.contains(window) {
            continue;
        }
        match parts.last_mut() {
            Some(last) if last.end >= start => last.end = start + length,
            _ => parts.push(start..start + length),
        }
    }
    parts
}

#[cfg(test)]
mod tests {
    use base64::engine::general_purpose::{STANDARD, URL_SAFE_NO_PAD};
    use fastrand::Rng;

    use super::{
        super::{HIDDEN, text_with_key},
        *,
    };

    /// Separators cut a key into short pieces, which no rule for unknown keys would notice.
    fn random_key(rng: &mut Rng) -> String {
        let mut key = String::new();
        for index in 0..rng.usize(16..120) {
            if index % 6 == 5 {
                key.extend(rng.choice(['-', '_', '.', '+', '/', '=', ':', '"', '\\']));
            } else {
                key.push(rng.alphanumeric());
            }
        }
        key
    }

    fn random_echo(rng: &mut Rng, key: &str) -> String {
        let part = match rng.u8(..4) {
            0 => key,
            1 => &key[..key.len() - 4],
            2 => &key[rng.usize(1..5)..],
            _ => &key[rng.usize(1..3)..key.len() - rng.usize(1..3)],
        };
        match rng.u8(..7) {
            0 => part.to_owned(),
            1 => part.to_uppercase(),
            2 => Value::from(part).to_string(),
            3 => url::form_urlencoded::byte_serialize(part.as_bytes()).collect(),
            4 => STANDARD.encode(format!("{}{part}", &"me:"[rng.usize(..3)..])),
            5 => URL_SAFE_NO_PAD.encode(part),
            _ => part.bytes().map(|byte| format!("{byte:02X}")).collect(),
        }
    }

    #[test]
    fn no_large_part_of_a_random_key_is_shown() {
        for seed in 0..1000 {
            let mut rng = Rng::with_seed(seed);
            let key = random_key(&mut rng);
            let echo = random_echo(&mut rng, &key);
            let shown = text_with_key(&format!("密钥 {echo} was refused"), &key);
            let left = shown
                .strip_prefix("密钥 ")
                .and_then(|rest| rest.strip_suffix(" was refused"))
                .unwrap_or_else(|| panic!("seed {seed}: {shown}"));
            // Base64 mixes the ends of the key with the bytes around it, and those ends stay.
            let longest = left.split(HIDDEN).map(str::len).max().unwrap();
            assert!(longest <= PART_LENGTH, "seed {seed}: {shown}");
        }
    }

    #[test]
    fn a_short_key_is_hidden_without_its_end() {
        assert_eq!(text_with_key("got hunter…", "hunter2024"), "got ********…");
    }

    #[test]
    fn a_word_that_is_also_in_the_key_stays() {
        let message = "A key is required";
        assert_eq!(text_with_key(message, "no-key-required"), message);
    }
}
