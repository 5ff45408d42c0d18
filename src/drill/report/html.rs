//! The report as one HTML page that needs no other file.

use html_escape::encode_safe as escape;

use super::{Report, row_for};
use crate::drill::{Fault, Observation, Prompt};

const PAGE: &str = include_str!("../../../templates/drill_report.html");
const RESULTS_PLACEHOLDER: &str = "<!-- results -->";
const LEGEND: &str = "<p>Each dot is a prompt. A green one was answered, and a red one failed. \
                      A ring is a prompt for the fallback model.</p>\n";
/// The picture of a timeline is 800 units wide. The rest is for the label after the line.
const TIMELINE_WIDTH: f64 = 720.0;
const TIMELINE_MARGIN: f64 = 10.0;
const MIN_TIMELINE_SECONDS: f64 = 1.0;

pub(super) fn render(report: &Report) -> String {
    let mut body = format!("<p>{}</p>\n", report.method());
    body += &table(report);
    body += LEGEND;
    for &fault in &report.drill.faults {
        body += &fault_sections(fault, &row_for(fault, report.observations));
    }
    PAGE.replace(RESULTS_PLACEHOLDER, &body)
}

fn table(report: &Report) -> String {
    let mut html = String::from("<table><tr><th>Fault</th>");
    for each in &report.versions {
        let profile = escape(&each.profile);
        let version = escape(&each.version);
        html += &format!("<th>{profile}<small>{version}</small></th>");
    }
    html += "</tr>\n";
    for &fault in &report.drill.faults {
        html += &format!("<tr><th>{fault}</th>");
        for observation in row_for(fault, report.observations) {
            let outcome = observation.outcome;
            let figures = observation.figures();
            html += &format!("<td class=\"{outcome}\">{outcome}<small>{figures}</small></td>");
        }
        html += "</tr>\n";
    }
    html + "</table>\n"
}

/// The timelines of one fault have the same scale, so that they can be compared.
fn fault_sections(fault: Fault, observations: &[&Observation]) -> String {
    let durations = observations.iter().map(|observation| observation.seconds);
    let longest = durations.fold(MIN_TIMELINE_SECONDS, f64::max);
    let mut html = format!("<h2>{fault}</h2>\n");
    for observation in observations {
        html += &section(observation, longest);
    }
    html
}

fn section(observation: &Observation, longest: f64) -> String {
    let profile = escape(&observation.profile);
    let outcome = observation.outcome;
    let summary = observation.summary();
    let timeline = timeline(observation, longest);
    let shown = escape(observation.shown_or_nothing());
    let log = escape(&observation.log);
    let advice = match &observation.advice {
        Some(advice) => format!("<p>Try: <code>{}</code></p>", escape(advice)),
        None => String::new(),
    };
    format!(
        "<section><h3>{profile} <span class=\"{outcome}\">{outcome}</span> \
         <small>{summary}</small></h3>\n\
         {timeline}\n\
         <details><summary>Shown: {shown}</summary><pre>{log}</pre></details>{advice}</section>\n"
    )
}

/// A line with a dot for each prompt. A run of `longest` seconds fills the whole width.
fn timeline(observation: &Observation, longest: f64) -> String {
    let x_at = |seconds: f64| TIMELINE_MARGIN + seconds / longest * TIMELINE_WIDTH;
    let dots: String = observation
        .timeline
        .iter()
        .map(|prompt| dot(prompt, x_at(prompt.at)))
        .collect();
    let sequence = observation.sequence();
    let seconds = observation.seconds;
    let end_x = x_at(seconds);
    let label_x = end_x + TIMELINE_MARGIN;
    format!(
        "<svg viewBox=\"0 0 800 28\" role=\"img\" aria-label=\"{sequence}\">\
         <path d=\"M{TIMELINE_MARGIN} 14H{end_x:.1}v-8v16\"/>{dots}\
         <text x=\"{label_x:.1}\" y=\"18\">{seconds:.1} s</text></svg>"
    )
}

fn dot(prompt: &Prompt, x: f64) -> String {
    let Prompt { at, reply, .. } = prompt;
    let color = if reply.is_success() { "good" } else { "bad" };
    let shape = if prompt.fallback { "fallback" } else { "" };
    let model = escape(&prompt.model);
    format!(
        "<circle class=\"{color} {shape}\" cx=\"{x:.1}\" cy=\"14\" r=\"5\">\
         <title>{at} s: {reply} for {model}</title></circle>"
    )
}
