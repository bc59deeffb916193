//! What keeps a run from being made.

use lockstride_engine::source::Diagnostic;
use lockstride_reports::MergeError;
use lockstride_reports::store::StoreError;

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    /// Wrong usage or input.
    #[error("{0}")]
    Input(String),
    /// A fault of the harness or the machine.
    #[error("{0}")]
    Harness(String),
}

impl Error {
    pub fn exit_code(&self) -> u8 {
        match self {
            Error::Input(_) => 2,
            Error::Harness(_) => 3,
        }
    }
}

impl From<Diagnostic> for Error {
    fn from(diagnostic: Diagnostic) -> Error {
        Error::Input(diagnostic.0)
    }
}

impl From<MergeError> for Error {
    fn from(error: MergeError) -> Error {
        Error::Input(error.to_string())
    }
}

impl From<StoreError> for Error {
    fn from(error: StoreError) -> Error {
        match error {
            StoreError::Write(..) => Error::Harness(error.to_string()),
            StoreError::Read(..) | StoreError::Content(..) | StoreError::Format(..) => Error::Input(error.to_string()),
        }
    }
}
