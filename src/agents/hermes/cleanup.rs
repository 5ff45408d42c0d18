//! Recognising what ccs wrote.

use super::Hermes;
use crate::agents::CleanUp;

impl CleanUp for Hermes {}
