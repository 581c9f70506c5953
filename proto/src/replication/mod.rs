//! State sync: the server owns the world, and clients see the part near them.
