//! `lockstride report`.

use std::path::{Path, PathBuf};

use lockstride::reports::markdown::{self, Issue};
use lockstride::reports::{badge, html, junit, merge, store};
use lockstride::{Error, Results};

use super::show;

#[derive(clap::Args)]
pub struct Args {
    /// Folders given to --out, or their result.json. The shards of a run must all be there, once each
    #[arg(value_name = "DIR", required = true)]
    folders: Vec<PathBuf>,
    #[arg(long, value_enum)]
    format: Format,
    /// The file to write, or a folder to write it in [default: stdout]
    #[arg(long, value_name = "PATH")]
    out: Option<PathBuf>,
    /// With Markdown: just this finding, ready for the tracker of the target's project
    #[arg(long, value_name = "RULE|CASE")]
    finding: Option<String>,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    Html,
    Markdown,
    Junit,
    Badge,
    Json,
}

pub fn main(args: Args) -> Result<u8, Error> {
    let parts = args.folders.iter().map(|folder| store::read_results(folder)).collect::<Result<_, _>>()?;
    let results = &merge(parts)?;
    let (text, file_name) = match (args.format, &args.finding) {
        (Format::Markdown, Some(wanted)) => (issue(results, wanted)?.to_string(), "finding.md"),
        (_, Some(_)) => return Err(Error::Input("--finding goes with --format markdown".into())),
        (Format::Html, None) => (html::render(results), "report.html"),
        (Format::Markdown, None) => (markdown::Report(results).to_string(), "report.md"),
        (Format::Junit, None) => (junit::render(results), "junit.xml"),
        (Format::Badge, None) => (badge::render(results), "badge.svg"),
        (Format::Json, None) => (store::to_json(results), store::RESULT_FILE),
    };
    let is_folder = |path: &Path| path.is_dir() || path.as_os_str().as_encoded_bytes().ends_with(b"/");
    match args.out.map(|path| if is_folder(&path) { path.join(file_name) } else { path }) {
        Some(path) if would_destroy_a_result(&path, &text) => {
            return Err(Error::Input(format!("{} holds a result or a case; choose another --out", path.display())));
        }
        Some(path) => store::write(&path, text.as_bytes())?,
        None => show(text),
    }
    Ok(0)
}

fn would_destroy_a_result(path: &Path, text: &str) -> bool {
    let Some(old) = path.is_file().then(|| std::fs::read(path).ok()).flatten() else { return false };
    let is_ours = || serde_json::from_slice::<serde_json::Value>(&old).is_ok_and(|json| json["format"].is_u64());
    old != text.as_bytes() && (path.ends_with(store::RESULT_FILE) || is_ours())
}

fn issue<'a>(results: &'a Results, wanted: &str) -> Result<Issue<'a>, Error> {
    let all = results.targets.iter().flat_map(|target| target.breaches().map(move |finding| (target, finding)));
    let case = Path::new(wanted).file_stem();
    let (mut found, others): (Vec<_>, Vec<_>) = all.partition(|(_, finding)| {
        finding.rule.eq_ignore_ascii_case(wanted) || Path::new(&finding.case).file_stem() == case
    });
    let problem = match found[..] {
        [(target, finding)] => return Ok(Issue { results, target, finding }),
        [] => {
            found = others;
            "no finding"
        }
        _ => "more than one finding",
    };
    let choices = found.iter().map(|(_, finding)| format!("\n  {}  {}", finding.case_name(), finding.shape));
    Err(Error::Input(format!("`{wanted}` names {problem}; the cases are:{}", choices.collect::<String>())))
}
