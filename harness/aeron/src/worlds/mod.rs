//! One world for each role.

pub mod archives;
mod consumer;
mod reader;
mod writer;

pub use consumer::ConsumerWorld;
pub use reader::ReaderWorld;
pub use writer::WriterWorld;
