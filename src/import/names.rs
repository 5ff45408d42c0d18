//! Making provider names from other programs' free text.

use icu_normalizer::ComposingNormalizerBorrowed;
use url::Url;

use crate::store::check_name;

/// This leaves room for a number after the name.
const MAX_SLUG_CHARS: usize = 56;
const FALLBACK_NAME: &str = "imported";

/// A name that is valid, or that will be valid with a number after it.
pub(super) fn slug(text: &str) -> String {
    // A keyboard types an accented letter as one character, but macOS may have saved it as two.
    let text = ComposingNormalizerBorrowed::new_nfc().normalize(text);
    if check_name(&text).is_ok() && text.chars().count() <= MAX_SLUG_CHARS {
        return text.into();
    }
    let words: Vec<&str> = text
        .split(|c: char| !c.is_alphanumeric() && c != '_')
        .filter(|word| !word.is_empty())
        .collect();
    let slug: String = words.join("-").chars().take(MAX_SLUG_CHARS).collect();
    if check_name(&numbered(&slug, 2)).is_ok() {
        slug
    } else {
        FALLBACK_NAME.into()
    }
}

/// The word that a person would call a site by, such as `example` for `api.example.com`.
pub(super) fn site_name(url: &Url) -> &str {
    let Some(domain) = url.domain() else {
        return "local";
    };
    domain.rsplit('.').nth(1).unwrap_or(domain)
}

/// The first of `wanted`, `wanted-2`, `wanted-3` and so on that is valid and not taken.
pub(super) fn unused_name(wanted: &str, is_taken: impl Fn(&str) -> bool) -> String {
    let mut name = wanted.to_owned();
    let mut number = 1;
    while is_taken(&name) || check_name(&name).is_err() {
        number += 1;
        name = numbered(wanted, number);
        // The number can make a name long enough to look like a key.
        if check_name(&name).is_err() {
            name = numbered(FALLBACK_NAME, number);
        }
    }
    name
}

/// Whether [`unused_name`] could have made `name` from `wanted`.
pub(super) fn is_variant_of(name: &str, wanted: &str) -> bool {
    if name == wanted {
        return true;
    }
    match name.rsplit_once('-') {
        Some((stem, number)) => stem == wanted && number.parse::<u32>().is_ok(),
        None => false,
    }
}

fn numbered(name: &str, number: u32) -> String {
    format!("{name}-{number}")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn free_text_becomes_a_name() {
        assert_eq!(slug("work_2"), "work_2");
        assert_eq!(slug("My Gateway (EU)"), "My-Gateway-EU");
        assert_eq!(slug("cafe\u{301}"), "caf\u{e9}");
        assert_eq!(slug("!!!"), "imported");
        assert_eq!(slug(&"a".repeat(100)), "a".repeat(56));
    }

    #[test]
    fn a_site_is_named_after_its_domain() {
        for (url, name) in [
            ("https://api.example.com/v1", "example"),
            ("http://localhost:8080", "localhost"),
            ("http://10.0.0.1", "local"),
        ] {
            assert_eq!(site_name(&Url::parse(url).unwrap()), name);
        }
    }

    #[test]
    fn a_taken_or_reserved_name_gets_a_number() {
        assert_eq!(
            unused_name("work", |name| ["work", "work-2"].contains(&name)),
            "work-3"
        );
        assert_eq!(unused_name("official", |_| false), "official-2");
    }

    #[test]
    fn only_a_number_makes_a_variant() {
        assert!(is_variant_of("work", "work"));
        assert!(is_variant_of("work-12", "work"));
        assert!(!is_variant_of("work-eu", "work"));
        assert!(!is_variant_of("work2", "work"));
    }
}
