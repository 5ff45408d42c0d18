//! Recognising what ccs wrote.

use super::Codex;
use crate::agents::CleanUp;

impl CleanUp for Codex {}
