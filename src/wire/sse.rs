//! Reading server-sent events, line by line.
//!
//! Only an event's data is read, because each protocol repeats the event's type in there.

use std::mem;

#[derive(Default)]
pub(super) struct SseReader {
    /// The data of the event that has not ended yet.
    data: String,
}

#[derive(Debug, PartialEq)]
pub(super) enum SseLine<'a> {
    /// The line has data for an event that has not ended yet.
    Data,
    /// The line ends an event, which has this data.
    EndOfEvent(String),
    /// The line is a comment, another field, or part of a reply that is not a stream.
    Other(&'a str),
}

impl SseReader {
    pub fn read_line<'a>(&mut self, line: &'a str) -> SseLine<'a> {
        let line = line.trim_start_matches('\u{feff}').trim_end();
        if let Some(data) = line.strip_prefix("data:") {
            // The data is JSON, so it needs no line breaks between its parts.
            self.data.push_str(data.trim_start());
            return SseLine::Data;
        }
        if line.is_empty()
            && let Some(data) = self.end_event()
        {
            return SseLine::EndOfEvent(data);
        }
        SseLine::Other(line)
    }

    /// Returns the data of the current event, if it has any. Call this at the end of the stream,
    /// because some gateways send no empty line after their last event.
    pub fn end_event(&mut self) -> Option<String> {
        if self.data.is_empty() {
            return None;
        }
        Some(mem::take(&mut self.data))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn events(stream: &str) -> Vec<String> {
        let mut reader = SseReader::default();
        let mut events = Vec::new();
        for line in stream.split_inclusive('\n') {
            if let SseLine::EndOfEvent(data) = reader.read_line(line) {
                events.push(data);
            }
        }
        events.extend(reader.end_event());
        events
    }

    #[test]
    fn a_stream_is_split_into_the_data_of_its_events() {
        for (stream, expected) in [
            ("data: 1\n\ndata: 2\n\n", vec!["1", "2"]),
            ("\u{feff}data:1\r\n\r\n", vec!["1"]),
            (": ping\n\nevent: a\ndata: 1\n\n", vec!["1"]),
            ("data: [1,\ndata: 2]\n\n", vec!["[1,2]"]),
            ("data: 1", vec!["1"]),
            ("{}\n", vec![]),
        ] {
            assert_eq!(events(stream), expected, "{stream:?}");
        }
    }
}
