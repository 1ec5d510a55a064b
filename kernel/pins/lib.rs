//! Empty. Only the manifest beside it matters.
