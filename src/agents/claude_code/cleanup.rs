//! Recognising what ccs wrote.

use super::ClaudeCode;
use crate::agents::CleanUp;

impl CleanUp for ClaudeCode {}
