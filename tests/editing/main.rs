//! The lossless editors, on generated documents and on the awkward ones that people have.

#[path = "../support/documents.rs"]
mod documents;

use ccs::edit::{Document, Format, Patch, SourceTexts, parse};
use documents::{Writer, mapping, mutate};
use serde_json::{Value, json};

const FORMATS: [Format; 5] = [
    Format::Json,
    Format::JsonComments,
    Format::Json5,
    Format::Yaml,
    Format::Toml,
];

fn rewrite(format: Format, text: &str, change: impl FnOnce(&mut Value)) -> anyhow::Result<String> {
    let document = Document::parse(format, text)?;
    let mut target = document.value.clone();
    change(&mut target);
    Ok(document.rewrite(&target)?.text)
}

#[test]
fn any_series_of_edits_gives_the_intended_values_and_can_be_reverted_exactly() {
    for format in FORMATS {
        for seed in 0..1000 {
            check_edits(format, seed);
        }
    }
}

fn check_edits(format: Format, seed: u64) {
    let mut writer = Writer::new(seed, format);
    let mut value = mapping(&mut writer.rng, 3);
    let original = writer.document(&value);
    assert_eq!(
        parse(format, &original).unwrap(),
        value,
        "{format:?} {seed}\n{original}"
    );

    let mut text = original.clone();
    let mut undo: Option<Patch> = None;
    for _ in 0..3 {
        for _ in 0..writer.rng.usize(1..4) {
            mutate(&mut writer.rng, &mut value);
        }
        let edited = Document::parse(format, &text).unwrap().rewrite(&value);
        let edited =
            edited.unwrap_or_else(|error| panic!("{format:?} {seed}: {error}\n{text}\n{value}"));
        undo = match undo {
            Some(earlier) => Some(earlier.then(&edited.to_old)),
            None => Some(edited.to_old),
        };
        text = edited.text;
    }
    assert_eq!(parse(format, &text).unwrap(), value);
    assert_eq!(
        comment_numbers(&text),
        comment_numbers(&original),
        "{format:?} {seed}\n{original}\n{text}"
    );
    assert_eq!(
        text.starts_with('\u{feff}'),
        original.starts_with('\u{feff}')
    );

    let reverted = undo.unwrap().apply(&text, |_| unreachable!()).unwrap();
    assert_eq!(reverted.text, original, "{format:?} {seed}");
}

/// The numbers of the writer's comments, sorted.
fn comment_numbers(text: &str) -> Vec<&str> {
    let comments = text.split("note-").skip(1);
    let mut numbers: Vec<&str> = comments.filter_map(|rest| rest.split(',').next()).collect();
    numbers.sort_unstable();
    numbers
}

#[test]
fn recorded_texts_bring_back_the_values_with_each_comment_once() {
    const SEEDS: u64 = 500;
    // The others differ mostly in the white space between entries, which is not recorded.
    const MIN_EXACT_PERCENT: u64 = 65;
    for format in FORMATS {
        let exact = (0..SEEDS).filter(|&seed| check_restore(format, seed));
        let percent = exact.count() as u64 * 100 / SEEDS;
        assert!(percent >= MIN_EXACT_PERCENT, "{format:?}: {percent}%");
    }
}

/// Returns whether the bytes came back exactly.
fn check_restore(format: Format, seed: u64) -> bool {
    let mut writer = Writer::new(seed, format);
    let original_value = mapping(&mut writer.rng, 3);
    let original = writer.document(&original_value);

    let mut value = original_value.clone();
    let mut text = original.clone();
    let mut recorded = SourceTexts::default();
    for _ in 0..2 {
        mutate(&mut writer.rng, &mut value);
        let document = Document::parse(format, &text).unwrap();
        recorded = recorded.then(&document.source_texts(&value), &original_value);
        text = document.rewrite(&value).unwrap().text;
    }

    let document = Document::parse(format, &text).unwrap();
    let restored = document.rewrite_with(&original_value, &recorded);
    let restored = restored.unwrap_or_else(|error| panic!("{format:?} {seed}: {error}\n{text}"));
    assert_eq!(parse(format, &restored.text).unwrap(), original_value);
    assert_eq!(
        comment_numbers(&restored.text),
        comment_numbers(&original),
        "{format:?} {seed}\n{original}\n{}",
        restored.text
    );
    restored.text == original
}

#[test]
fn adding_a_field_removes_no_byte_and_keeps_the_line_endings() {
    for format in FORMATS {
        for seed in 0..500 {
            check_addition(format, seed);
        }
    }
}

fn check_addition(format: Format, seed: u64) {
    let mut writer = Writer::new(seed, format);
    let value = mapping(&mut writer.rng, 3);
    let original = writer.document(&value);
    let edited = rewrite(format, &original, |value| {
        value["ours"] = json!({"a": [1], "b": {"c": "d"}})
    })
    .unwrap();

    // Each character of the original is still there, in order.
    let mut remaining = edited.chars();
    for character in original.chars() {
        assert!(
            remaining.any(|kept| kept == character),
            "{format:?} {seed}\n{original}\n{edited}"
        );
    }
    if original.contains("\r\n") {
        assert_eq!(
            edited.matches('\n').count(),
            edited.matches("\r\n").count(),
            "{format:?} {seed}"
        );
    }

    // Removing the field again loses no comment.
    let removed = rewrite(format, &edited, |now| *now = value.clone()).unwrap();
    assert_eq!(
        removed.matches("note-").count(),
        writer.comments,
        "{format:?} {seed}"
    );
}

#[test]
fn new_entries_follow_the_layout_around_them() {
    let add = |format, text| rewrite(format, text, |value| value["env"]["B"] = json!("x")).unwrap();
    assert_eq!(
        add(Format::Json, r#"{"env": {"A": 1}}"#),
        r#"{"env": {"A": 1, "B": "x"}}"#
    );
    assert_eq!(
        add(Format::Json, "{\n\t\"env\": {}\n}"),
        "{\n\t\"env\": {\n\t\t\"B\": \"x\"\n\t}\n}"
    );
    assert_eq!(
        add(Format::Json5, "{env: {\n  A: 1, // a\n}}\n"),
        "{env: {\n  A: 1, // a\n  B: \"x\",\n}}\n"
    );
    assert_eq!(
        add(Format::Yaml, "a:\n    b: 1\nenv: {} # none\n"),
        "a:\n    b: 1\nenv: # none\n    B: x\n"
    );
    assert_eq!(add(Format::Yaml, "env:\n# end"), "env:\n  B: x\n# end");
    assert_eq!(
        add(Format::Toml, "[env]\nA = 1 # a\n\n[z]\n"),
        "[env]\nA = 1 # a\nB = \"x\"\n\n[z]\n"
    );
}

#[test]
fn of_duplicate_keys_the_one_that_agents_read_is_edited() {
    let set = |format, text| rewrite(format, text, |value| value["a"] = json!(3)).unwrap();
    assert_eq!(
        set(Format::Json, r#"{"a": 1, "a": 2}"#),
        r#"{"a": 1, "a": 3}"#
    );
    assert_eq!(set(Format::Yaml, "a: 1\na: 2\n"), "a: 1\na: 3\n");
}

#[test]
fn yaml_anchors_are_edited_only_where_nothing_else_would_change() {
    let set = |text| {
        rewrite(Format::Yaml, text, |value| {
            value["model"]["default"] = json!("new")
        })
    };
    assert_eq!(
        set("base: &b {default: x}\nmodel:\n  <<: *b\n").unwrap(),
        "base: &b {default: x}\nmodel:\n  <<: *b\n  default: new\n"
    );
    let refusal = |text| set(text).unwrap_err().to_string();
    assert!(refusal("model: &m\n  default: x\nother: *m\n").contains("`&m`"));
    assert!(refusal("base: &b {default: x}\nmodel: *b\n").contains("`model`"));
    assert!(refusal("base: &b {default: x}\nmodel: *b\n").contains("alias"));
    assert!(refusal("base: &b {model: {default: x}}\n<<: *b\n").contains("`model`"));
    assert!(refusal("base: &b {model: {default: x}}\n<<: *b\n").contains("`<<`"));
}

#[test]
fn a_renamed_toml_table_keeps_its_place_and_comments() {
    let text = "[p.a] # mine\nx = 1 # one\n\n# sub\n[p . 'a'.s]\n\n[p.z]\n";
    let renamed = rewrite(Format::Toml, text, |value| {
        value["p"]["新"] = value["p"]
            .as_object_mut()
            .unwrap()
            .shift_remove("a")
            .unwrap();
    });
    assert_eq!(
        renamed.unwrap(),
        "[p.\"新\"] # mine\nx = 1 # one\n\n# sub\n[p . \"新\".s]\n\n[p.z]\n"
    );
}

#[test]
fn dotenv_keeps_the_lines_that_it_does_not_edit() {
    let text = "# mine\r\nexport A=\"one\ntwo\" # a\r\nB=old # b\r\nnot an assignment\r\nC=1";
    let edited = rewrite(Format::Dotenv, text, |value| {
        *value = json!({"A": "one\ntwo", "B": "a b", "D": "it's"})
    });
    assert_eq!(
        edited.unwrap(),
        "# mine\r\nexport A=\"one\ntwo\" # a\r\nB='a b' # b\r\nnot an assignment\r\nD=\"it's\""
    );
}

#[test]
fn syntax_errors_give_the_place_but_none_of_the_content() {
    for (format, text) in [
        (Format::Json, "{\n  \"key\": hunter2\n}"),
        (Format::Json5, "{\n  key: 'hunter2' b: 1}"),
        (Format::Yaml, "a: 1\nkey: hunter2: x\n"),
        (Format::Toml, "a = 1\nkey = hunter2\n"),
    ] {
        let error = parse(format, text).unwrap_err().to_string();
        assert!(error.starts_with("line 2, column "), "{error}");
        assert!(!error.contains("hunter2"), "{error}");
    }
}

#[test]
fn deep_nesting_is_refused() {
    let nested = |levels: usize| format!("{}1{}", "{\"a\": ".repeat(levels), "}".repeat(levels));
    for format in [Format::Json, Format::Yaml] {
        assert!(parse(format, &nested(128)).is_ok());
        assert!(
            parse(format, &nested(129))
                .unwrap_err()
                .to_string()
                .contains("128")
        );
        assert!(parse(format, &nested(100_000)).is_err());
    }
}

#[test]
fn yaml_aliases_that_expand_without_limit_are_refused() {
    let mut text = String::from("l0: &l0 [x]\n");
    for level in 1..30 {
        let items = format!("*l{}, ", level - 1).repeat(9);
        text += &format!("l{level}: &l{level} [{items}]\n");
    }
    assert!(
        parse(Format::Yaml, &text)
            .unwrap_err()
            .to_string()
            .contains("aliases")
    );
}
