use serde_json::{Value, json};

use super::SourceTexts;
use crate::edit::{Document, Format, parse};

/// The text after edits to each of `targets`, and what they recorded.
fn after_edits(format: Format, original: &str, targets: &[Value]) -> (String, SourceTexts) {
    let wanted = parse(format, original).unwrap();
    let mut text = original.to_owned();
    let mut recorded = SourceTexts::default();
    for target in targets {
        let document = Document::parse(format, &text).unwrap();
        recorded = recorded.then(&document.source_texts(target), &wanted);
        text = document.rewrite(target).unwrap().text;
    }
    let saved = serde_json::to_string(&recorded).unwrap();
    (text, serde_json::from_str(&saved).unwrap())
}

fn restored(format: Format, text: &str, recorded: &SourceTexts, target: &Value) -> String {
    let document = Document::parse(format, text).unwrap();
    let edited = document.rewrite_with(target, recorded).unwrap();
    let undone = edited.to_old.apply(&edited.text, |_| unreachable!());
    assert_eq!(undone.unwrap().text, text);
    edited.text
}

#[track_caller]
fn assert_comes_back(format: Format, original: &str, targets: &[Value]) {
    let (text, recorded) = after_edits(format, original, targets);
    let values = parse(format, original).unwrap();
    assert_eq!(restored(format, &text, &recorded, &values), original);
}

#[test]
fn yaml_fields_come_back_in_place_with_their_quotes_and_comments() {
    let original = "---\n# top\nfirst: 'x'\nm:\n  # about a\n  a: 'one'   # a\n\n  b: \"two\"\n  \
                    keep: 1\n  c: 0x10\n  # about d\n  d: yes # d\n# end\nz: 1\n";
    let target = json!({"m": {"keep": 1, "c": "ours", "new": 1}, "z": 1});
    assert_comes_back(Format::Yaml, original, &[target]);
}

#[test]
fn a_yaml_list_comes_back_with_the_comments_of_its_items() {
    let original = "l: # head\n# one\n- p: 'a' # a\n  m: b # b\n\n# two\n- {p: c} # c\nz: 1\n";
    for list in [json!([{"p": "ours"}]), json!([]), json!("text")] {
        assert_comes_back(Format::Yaml, original, &[json!({"l": list, "z": 1})]);
    }
    assert_comes_back(Format::Yaml, original, &[json!({"z": 1})]);
}

#[test]
fn json_fields_come_back_in_place() {
    let original = "{\r\n  // a\r\n  'a' : 1.50, // one\r\n  k: 1,\r\n  t: { // t\r\n    \
                    x: 'x'\r\n  },\r\n  m: 1,\r\n  last: +1 // last\r\n}";
    assert_comes_back(Format::Json5, original, &[json!({"k": 1, "m": 1, "n": 1})]);
    let one_line = r#"{"a":"\u0061","k":1,"b":[ 1 ],"z":1}"#;
    assert_comes_back(Format::Json, one_line, &[json!({"k": 1, "z": 1})]);
}

#[test]
fn toml_lines_and_sections_come_back_in_place() {
    let original = "# top\na='x' # a\nk = 1\nd.x = 0x1\nd.y = 2\n\n[p.one]\n# in\nu = 'u' # u\n\n\
                    [p.two]\nv = 1\n\n[p.three]\nv = 1\n";
    let target = json!({"k": 1, "d": {"y": 2}, "p": {"one": {"u": "ours"}, "three": {"v": 1}}});
    assert_comes_back(Format::Toml, original, &[target]);
}

#[test]
fn dotenv_lines_come_back_in_place() {
    let original = "# a\nexport A=\"a\" # note\nK=1\nB='b'\n";
    assert_comes_back(Format::Dotenv, original, &[json!({"K": "1", "B": "ours"})]);
}

#[test]
fn entries_come_back_in_order_after_several_edits() {
    let targets = [
        json!({"a": "a", "c": "one", "d": "d", "z": 1}),
        json!({"b": "two", "d": "d", "z": 1}),
        json!({"b": "three", "c": "three", "z": 1}),
    ];
    let original = "a: 'a'\nb: 'b'\nc: 'c'\nd: 'd'\nz: 1\n";
    assert_comes_back(Format::Yaml, original, &targets);
}

#[test]
fn a_list_item_comes_back_between_its_neighbours() {
    let original = "l:\n  - 'a'\n  # about b\n  - 'b' # b\n  - 'c' # c\n";
    let (text, recorded) = after_edits(Format::Yaml, original, &[json!({"l": ["a", "c"]})]);
    let mut target = json!({"l": ["a", "c", "b"]});
    recorded.restore_item_order(&json!({"l": ["a", "c"]}), &mut target);
    assert_eq!(restored(Format::Yaml, &text, &recorded, &target), original);
}

#[test]
fn a_comment_that_was_added_inside_the_entry_stays() {
    let (_, recorded) = after_edits(Format::Yaml, "l:\n- 'a'\n", &[json!({"l": ["ours"]})]);
    assert_eq!(
        restored(
            Format::Yaml,
            "l:\n# new\n- ours\n",
            &recorded,
            &json!({"l": ["a"]})
        ),
        "# new\nl:\n- 'a'\n"
    );
}

#[test]
fn a_text_follows_the_new_indentation_of_its_file() {
    let original = "m:\n  l:\n  - 'a'\n  k: 1\n";
    let (_, recorded) = after_edits(Format::Yaml, original, &[json!({"m": {"k": 1}})]);
    let target = json!({"m": {"l": ["a"], "k": 1}});
    assert_eq!(
        restored(Format::Yaml, "m:\n    k: 1\n", &recorded, &target),
        "m:\n    l:\n    - 'a'\n    k: 1\n"
    );
}

#[test]
fn a_text_that_does_not_give_the_value_is_not_used() {
    let (text, mut recorded) = after_edits(Format::Yaml, "a: 'x'\nk: 1\n", &[json!({"k": 1})]);
    let other_value = json!({"k": 1, "a": "other"});
    assert_eq!(
        restored(Format::Yaml, &text, &recorded, &other_value),
        "k: 1\na: other\n"
    );

    for text in recorded.texts_mut() {
        *text = "stashed".to_owned();
    }
    let same_value = json!({"k": 1, "a": "x"});
    assert_eq!(
        restored(Format::Yaml, &text, &recorded, &same_value),
        "k: 1\na: x\n"
    );
}

#[test]
fn nothing_that_the_edit_leaves_alone_is_recorded() {
    let original = "l:\n- key: secret\nm:\n  key: secret\n  # secret\n  a: 1 # secret\n";
    let target = json!({"l": [{"key": "secret"}, 1], "m": {"key": "secret"}});
    let (_, recorded) = after_edits(Format::Yaml, original, &[target]);
    assert!(!serde_json::to_string(&recorded).unwrap().contains("secret"));
}
