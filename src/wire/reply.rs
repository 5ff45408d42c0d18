//! Judging whether a reply with status 200 is really a model's answer.

use serde_json::Value;

use super::{
    Cause, Failure, Protocol,
    json::{error_message, is_web_page, items, non_blank},
    sse::{SseLine, SseReader},
};

/// What the protocols call stopping at the token limit.
const OUT_OF_TOKENS: [&str; 4] = ["max_tokens", "length", "max_output_tokens", "MAX_TOKENS"];
const CHAT_TEXT_FIELDS: [&str; 4] = ["content", "reasoning_content", "reasoning", "refusal"];

/// Give it lines until it has seen the end or there are no more. Then call [`ReplyJudge::finish`].
pub struct ReplyJudge {
    protocol: Protocol,
    reader: SseReader,
    is_stream: bool,
    /// The lines that belong to no event. Some gateways ignore `stream`, and send plain JSON.
    plain_body: String,
    /// The model wrote or thought something, or used up its tokens.
    has_output: bool,
    has_ended: bool,
}

/// What one event shows. A reply that was not streamed counts as one event.
struct EventSummary<'a> {
    has_output: bool,
    /// Why the model stopped, if this event ends the reply.
    stop_reason: Option<&'a str>,
}

impl ReplyJudge {
    pub fn new(protocol: Protocol) -> Self {
        Self {
            protocol,
            reader: SseReader::default(),
            is_stream: false,
            plain_body: String::new(),
            has_output: false,
            has_ended: false,
        }
    }

    /// A gateway may keep the connection open after the last event, so stop reading here.
    pub fn has_seen_end(&self) -> bool {
        self.has_ended
    }

    pub fn read_line(&mut self, line: &str) -> Result<(), Failure> {
        match self.reader.read_line(line) {
            SseLine::Data => {}
            SseLine::EndOfEvent(data) => self.read_event_data(&data)?,
            SseLine::Other(text) => self.plain_body.push_str(text),
        }
        Ok(())
    }

    /// Succeeds if the model produced something, and its reply is complete.
    pub fn finish(mut self) -> Result<(), Failure> {
        if let Some(data) = self.reader.end_event() {
            self.read_event_data(&data)?;
        }
        if !self.is_stream {
            self.read_plain_body()?;
        }
        if !self.has_ended {
            return Err(self.incomplete_reply());
        }
        if !self.has_output {
            return Err(bad_reply("The model's answer has no text."));
        }
        Ok(())
    }

    fn read_event_data(&mut self, data: &str) -> Result<(), Failure> {
        self.is_stream = true;
        if data == "[DONE]" {
            // Gateways add this to any stream, but it is the end only for chat completions.
            self.has_ended |= self.protocol == Protocol::OpenAiChat;
            return Ok(());
        }
        match serde_json::from_str(data) {
            Ok(event) => self.read_event(&event),
            Err(_) => Err(bad_reply("The stream stopped in the middle of an event.")),
        }
    }

    fn read_plain_body(&mut self) -> Result<(), Failure> {
        if self.plain_body.is_empty() {
            return Err(bad_reply("The reply is empty."));
        }
        if is_web_page(&self.plain_body) {
            let detail = "The reply is a web page, not a model's answer.";
            return Err(Failure::web_page(Cause::BadReply, detail));
        }
        let events = match serde_json::from_str(&self.plain_body) {
            // Gemini's stream is one JSON list if a gateway drops `alt=sse`.
            Ok(Value::Array(events)) => events,
            Ok(whole_reply) => vec![whole_reply],
            Err(_) => return Err(self.incomplete_reply()),
        };
        for event in &events {
            self.read_event(event)?;
        }
        Ok(())
    }

    fn read_event(&mut self, event: &Value) -> Result<(), Failure> {
        if let Some(error) = error_in(event) {
            let intro = "The gateway sent an error with status 200";
            return Err(Failure::quoting(
                Cause::BadReply,
                intro,
                &error_message(error),
            ));
        }
        let summary = match self.protocol {
            Protocol::Anthropic => summarize_anthropic(event),
            Protocol::OpenAiChat => summarize_chat(event),
            Protocol::OpenAiResponses => summarize_responses(event),
            Protocol::Gemini => summarize_gemini(event),
        };
        self.has_output |= summary.has_output;
        if let Some(reason) = summary.stop_reason {
            self.has_ended = true;
            // A model may spend all of its few tokens on reasoning that it does not show.
            self.has_output |= OUT_OF_TOKENS.contains(&reason);
        }
        Ok(())
    }

    fn incomplete_reply(&self) -> Failure {
        if self.is_stream {
            let protocol = self.protocol;
            return bad_reply(format!(
                "The stream ended before the {protocol} reply was complete."
            ));
        }
        let intro = "The reply is not a model's answer";
        Failure::quoting(Cause::BadReply, intro, &self.plain_body)
    }
}

fn bad_reply(detail: impl Into<String>) -> Failure {
    Failure::new(Cause::BadReply, detail)
}

fn error_in(event: &Value) -> Option<&Value> {
    for error in [&event["error"], &event["response"]["error"]] {
        if !error.is_null() {
            return Some(error);
        }
    }
    match event["type"].as_str() {
        Some("error" | "response.failed") => Some(event),
        _ => None,
    }
}

fn summarize_anthropic(event: &Value) -> EventSummary<'_> {
    let mut blocks = items(&event["content"]).chain([&event["content_block"], &event["delta"]]);
    let stop_reason = event["stop_reason"]
        .as_str()
        .or(event["delta"]["stop_reason"].as_str())
        .or(one_of(&event["type"], &["message_stop"]));
    EventSummary {
        has_output: blocks.any(|block| has_text(block, &["text"]) || is_reasoning(block)),
        stop_reason,
    }
}

fn summarize_chat(event: &Value) -> EventSummary<'_> {
    let choice = &event["choices"][0];
    EventSummary {
        has_output: has_text(&choice["delta"], &CHAT_TEXT_FIELDS)
            || has_text(&choice["message"], &CHAT_TEXT_FIELDS),
        stop_reason: non_blank(&choice["finish_reason"]),
    }
}

fn summarize_responses(event: &Value) -> EventSummary<'_> {
    let response = event.get("response").unwrap_or(event);
    let mut output_items = items(&response["output"]).chain([&event["item"]]);
    let last_event_types = ["response.completed", "response.incomplete"];
    let stop_reason = non_blank(&response["incomplete_details"]["reason"])
        .or(one_of(&response["status"], &["completed", "incomplete"]))
        .or(one_of(&event["type"], &last_event_types));
    EventSummary {
        has_output: has_text(event, &["delta"]) || output_items.any(is_responses_output),
        stop_reason,
    }
}

fn is_responses_output(item: &Value) -> bool {
    is_reasoning(item) || items(&item["content"]).any(|part| has_text(part, &["text", "refusal"]))
}

fn summarize_gemini(event: &Value) -> EventSummary<'_> {
    let candidate = &event["candidates"][0];
    EventSummary {
        has_output: items(&candidate["content"]["parts"]).any(|part| has_text(part, &["text"])),
        stop_reason: candidate["finishReason"].as_str(),
    }
}

fn has_text(part: &Value, fields: &[&str]) -> bool {
    fields.iter().any(|field| non_blank(&part[field]).is_some())
}

fn is_reasoning(part: &Value) -> bool {
    part["type"]
        .as_str()
        .is_some_and(|kind| kind.contains("thinking") || kind == "reasoning")
}

/// The value's text, if it is one of `names`.
fn one_of<'a>(value: &'a Value, names: &[&str]) -> Option<&'a str> {
    value.as_str().filter(|text| names.contains(text))
}

#[cfg(test)]
mod tests {
    use super::{Protocol::*, *};
    use crate::wire::Clue;

    /// For each protocol, an event without text and the event that ends the reply.
    const REASONING_STREAMS: [(Protocol, &str, &str); 4] = [
        (
            Anthropic,
            r#"{"delta": {"type": "thinking_delta", "thinking": "Hm"}}"#,
            r#"{"type": "message_stop"}"#,
        ),
        (
            OpenAiChat,
            r#"{"choices": [{"delta": {"role": "assistant"}}]}"#,
            r#"{"choices": [{"delta": {}, "finish_reason": "length"}]}"#,
        ),
        (
            OpenAiResponses,
            r#"{"type": "response.output_item.added", "item": {"type": "reasoning"}}"#,
            r#"{"type": "response.incomplete"}"#,
        ),
        (
            Gemini,
            r#"{"candidates": [{"content": {}}]}"#,
            r#"{"candidates": [{"finishReason": "MAX_TOKENS"}]}"#,
        ),
    ];

    fn judge(protocol: Protocol, body: &str) -> Result<(), Failure> {
        let mut judge = ReplyJudge::new(protocol);
        for line in body.split_inclusive('\n') {
            judge.read_line(line)?;
        }
        judge.finish()
    }

    #[test]
    fn a_model_that_only_reasons_has_answered() {
        for (protocol, first, last) in REASONING_STREAMS {
            let stream = format!("data: {first}\n\ndata: {last}\n\n");
            assert_eq!(judge(protocol, &stream), Ok(()), "{protocol}");
        }
    }

    #[test]
    fn a_stream_without_its_last_event_fails() {
        for (protocol, first, _) in REASONING_STREAMS {
            let failure = judge(protocol, &format!("data: {first}\n\n")).unwrap_err();
            assert_eq!(failure.cause, Cause::BadReply, "{protocol}");
        }
    }

    #[test]
    fn an_answer_need_not_be_streamed() {
        for (protocol, body) in [
            (
                Anthropic,
                r#"{"content": [{"text": "ok"}], "stop_reason": "end_turn"}"#,
            ),
            (
                OpenAiChat,
                r#"{"choices": [{"message": {"content": "ok"}, "finish_reason": "stop"}]}"#,
            ),
            (
                OpenAiResponses,
                r#"{"output": [{"content": [{"text": "ok"}]}], "status": "completed"}"#,
            ),
            (
                Gemini,
                r#"[{"candidates": [{"content": {"parts": [{"text": "ok"}]}}]},
                    {"candidates": [{"finishReason": "STOP"}]}]"#,
            ),
        ] {
            assert_eq!(judge(protocol, body), Ok(()), "{protocol}");
        }
    }

    #[test]
    fn done_ends_only_chat_completions() {
        for protocol in Protocol::ALL {
            let mut judge = ReplyJudge::new(protocol);
            judge.read_line("data: [DONE]\n").unwrap();
            judge.read_line("\n").unwrap();
            assert_eq!(judge.has_seen_end(), protocol == OpenAiChat, "{protocol}");
        }
    }

    #[test]
    fn other_replies_fail_on_every_protocol() {
        for (body, clue) in [
            ("", None),
            ("{}", None),
            ("This is not a web page", None),
            ("data: [DONE]\n\n", None),
            ("data: {\"choi", None),
            ("data: {\"type\": \"error\"}\n\n", None),
            (r#"{"error": {"message": "No."}}"#, None),
            ("<!doctype html><p>Welcome", Some(Clue::WebPage)),
            (
                r#"{"error": "Use max_completion_tokens."}"#,
                Some(Clue::WantsMaxCompletionTokens),
            ),
        ] {
            for protocol in Protocol::ALL {
                let failure = judge(protocol, body).unwrap_err();
                assert_eq!(failure.cause, Cause::BadReply, "{protocol} {body}");
                assert_eq!(failure.clue, clue, "{protocol} {body}");
            }
        }
    }
}
