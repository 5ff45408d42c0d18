//! The quotes and expansions in one word of sh.

use brush_parser::{
    ParserOptions,
    word::{self, Parameter, ParameterExpr, ParameterTestType, WordPiece, WordPieceWithSource},
};

use super::word::{Part, Word};

/// The library's time grows exponentially with the nesting in a word.
const MAX_PARENTHESES: usize = 3;
const MAX_BRACE_DEPTH: usize = 4;

pub(super) fn parse(text: &str) -> Word {
    let mut word = Word::default();
    push_source(&mut word, text);
    word
}

fn push_source(word: &mut Word, text: &str) {
    if is_quick_to_parse(text)
        && let Ok(pieces) = word::parse(text, &ParserOptions::default())
    {
        return push_pieces(word, &pieces);
    }
    // The name in an assignment still matters, because its old value is gone.
    if let Some((name, _)) = text.split_once('=') {
        word.push_text(&format!("{name}="));
    }
    word.0.push(Part::Unknown);
}

fn is_quick_to_parse(text: &str) -> bool {
    // Nothing is nested in one pair of single quotes, which is how most aliases are written.
    let value = text.split_once('=').map_or(text, |(_, value)| value);
    let is_single_quoted =
        value.starts_with('\'') && value.ends_with('\'') && value.matches('\'').count() == 2;
    let checked = if is_single_quoted {
        &text[..text.len() - value.len()]
    } else {
        text
    };
    let nesting_braces = checked.split("${").skip(1).filter(|rest| {
        let after_name = rest.trim_start_matches(super::word::is_name_char);
        !after_name.starts_with('}')
    });
    checked.matches(['(', '[']).count() <= MAX_PARENTHESES
        && nesting_braces.count() <= MAX_BRACE_DEPTH
}

fn push_pieces(word: &mut Word, pieces: &[WordPieceWithSource]) {
    for piece in pieces {
        match &piece.piece {
            WordPiece::Text(text) | WordPiece::SingleQuotedText(text) => word.push_text(text),
            WordPiece::EscapeSequence(text) => word.push_text(&text[1..]),
            WordPiece::DoubleQuotedSequence(inner) => push_pieces(word, inner),
            WordPiece::AnsiCQuotedText(text) => push_ansi_c_text(word, text),
            WordPiece::ParameterExpansion(expansion) => word.0.push(expansion_part(expansion)),
            _ => word.0.push(Part::Unknown),
        }
    }
}

/// `$'…'` is the usual way to put a line break between two headers.
fn push_ansi_c_text(word: &mut Word, text: &str) {
    let text = text.replace("\\n", "\n");
    if text.contains('\\') {
        word.0.push(Part::Unknown);
    } else {
        word.push_text(&text);
    }
}

fn expansion_part(expansion: &ParameterExpr) -> Part {
    match expansion {
        ParameterExpr::Parameter {
            parameter: Parameter::Named(name),
            indirect: false,
        }
        | ParameterExpr::IndicateErrorIfNullOrUnset {
            parameter: Parameter::Named(name),
            indirect: false,
            ..
        } => Part::Variable(name.clone()),
        ParameterExpr::UseDefaultValues {
            parameter: Parameter::Named(name),
            indirect: false,
            test_type,
            default_value,
        } => Part::VariableOr {
            name: name.clone(),
            default: parse(default_value.as_deref().unwrap_or_default()),
            replaces_empty: matches!(test_type, ParameterTestType::UnsetOrNull),
        },
        _ => Part::Unknown,
    }
}
