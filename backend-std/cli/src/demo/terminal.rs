//! The full-screen terminal that the playable demos share.
