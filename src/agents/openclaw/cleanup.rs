//! Recognising what ccs wrote.

use super::OpenClaw;
use crate::agents::CleanUp;

impl CleanUp for OpenClaw {}
