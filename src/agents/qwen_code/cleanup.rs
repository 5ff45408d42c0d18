//! Recognising what ccs wrote.

use super::QwenCode;
use crate::agents::CleanUp;

impl CleanUp for QwenCode {}
