//! Recognising what ccs wrote.

use super::OpenCode;
use crate::agents::CleanUp;

impl CleanUp for OpenCode {}
