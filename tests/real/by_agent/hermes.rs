//! Settings of this agent that could send a key or a prompt elsewhere.
