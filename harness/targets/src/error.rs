use std::io;
use std::path::Path;

/// What this machine lacks for a target. It says nothing about the target.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Skip {
    #[error("`{tool}` is not on PATH; {install}")]
    MissingTool { tool: String, install: String },
    #[error("`{tool}` {problem}; {install}")]
    UnusableTool { tool: String, problem: String, install: String },
    #[error("cannot fetch the packages of {target}; check the version and the network. `{command}` ended with:\n{log}")]
    MissingPackage { target: String, command: String, log: String },
}

#[derive(Debug, thiserror::Error)]
pub enum BuildError {
    #[error(transparent)]
    Skip(#[from] Skip),
    /// A build command failed. `log` is the end of its output.
    #[error("{target} does not build: `{command}` failed ({status}):\n{log}")]
    Failed { target: String, command: String, status: String, log: String },
    /// The target file names a program that its build did not make.
    #[error("{target} cannot run: `{program}` is no executable file")]
    NoProgram { target: String, program: String },
    #[error("cannot {action}: {cause}")]
    Io { action: String, cause: io::Error },
    #[error("there is no cache folder to build in; set LOCKSTRIDE_CACHE")]
    NoCache,
    #[error("the build was interrupted")]
    Interrupted,
}

/// For `map_err`: says what could not be done, and to which path.
pub(crate) fn cannot(verb: &str, path: &Path) -> impl FnOnce(io::Error) -> BuildError {
    let action = format!("{verb} {}", path.display());
    move |cause| BuildError::Io { action, cause }
}
