//! Reading a gateway's JSON, in which any field may be missing or have another type.

use serde_json::Value;

/// Where the protocols and the common gateways put an error's message.
const MESSAGE_POINTERS: [&str; 5] = ["/error/message", "/message", "/error", "/detail", "/msg"];

/// A string that is not blank.
pub(super) fn non_blank(value: &Value) -> Option<&str> {
    value.as_str().filter(|text| !text.trim().is_empty())
}

/// A list's items, or nothing for any other value.
pub(super) fn items(value: &Value) -> impl Iterator<Item = &Value> {
    value.as_array().into_iter().flatten()
}

/// The message of an error in any protocol's shape. If it has none, this is the whole JSON.
pub(super) fn error_message(error: &Value) -> String {
    // Gemini may wrap the error in a list.
    let error = error.get(0).unwrap_or(error);
    for pointer in MESSAGE_POINTERS {
        if let Some(message) = error.pointer(pointer).and_then(non_blank) {
            return message.into();
        }
    }
    match error {
        Value::String(message) => message.clone(),
        other => other.to_string(),
    }
}

/// Whether a body that should be JSON is HTML.
pub(super) fn is_web_page(body: &str) -> bool {
    body.trim_start().starts_with('<')
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_message_is_found_in_each_shape_of_error() {
        for (error, expected) in [
            (json!({"error": {"message": "No."}}), "No."),
            (json!([{"error": {"message": "No."}}]), "No."),
            (json!({"error": "No."}), "No."),
            (json!({"message": " ", "detail": "No."}), "No."),
            (json!({"msg": "No."}), "No."),
            (json!("No."), "No."),
            (json!({"code": 7}), r#"{"code":7}"#),
        ] {
            assert_eq!(error_message(&error), expected, "{error}");
        }
    }
}
