//! Recognising what ccs wrote.

pub trait CleanUp: Sync {}
