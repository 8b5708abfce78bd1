//! What every backend shares.
