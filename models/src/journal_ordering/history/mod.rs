//! The checkers of whole runs: one each for the nodes that write the journal, its reader, and its consumer.

mod book;
mod committed;
mod consumer;
mod groups;
mod note;
mod reader;
mod vocabulary;
mod writer;

pub use consumer::ConsumerChecker;
pub use note::{Findings, Note, Recorded};
pub use reader::ReaderChecker;
pub use vocabulary::*;
pub use writer::WriterChecker;
