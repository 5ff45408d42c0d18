//! Recognising what ccs wrote.

use super::GeminiCli;
use crate::agents::CleanUp;

impl CleanUp for GeminiCli {}
