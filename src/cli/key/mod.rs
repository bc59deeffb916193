//! `lockstride key`.

mod cases;

use std::path::{Path, PathBuf};
use std::time::SystemTime;

use lockstride::Error;
use lockstride::engine::source::{read_file, read_text};
use lockstride::models::Time;
use lockstride::models::unique_keys::key::{LARGEST_ARGS, Unique, as_go_encodes};
use lockstride::models::unique_keys::{self, Job, Moment, State};
use lockstride::reports::text::plain;
use serde::Serialize;

use super::show;

const EXAMPLES: &str = r#"Examples:
  lockstride key --kind email --args '{"to":"a","id":7}' --by-args --by-queue --by-period 7d
  lockstride key --kind email --args-file args.json --by-args --path to --path account.id
  lockstride key --cases unique_keys.json --json"#;

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// Take each case of a file in the format of River's fixture; `-` is stdin. Exits with 1 if a case expects otherwise
    #[arg(long, value_name = "FILE", conflicts_with = "Flags")]
    cases: Option<PathBuf>,
    #[command(flatten)]
    job: Flags,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

#[derive(clap::Args)]
struct Flags {
    /// The job's kind
    #[arg(long, required_unless_present_any = ["cases", "exclude_kind"])]
    kind: Option<String>,
    /// The encoded args, whose values are hashed byte for byte [default: {}]
    #[arg(long, value_name = "JSON", allow_hyphen_values = true)]
    args: Option<String>,
    /// Read the args from a file; `-` is stdin
    #[arg(long, value_name = "FILE", conflicts_with = "args")]
    args_file: Option<PathBuf>,
    /// Hash only this member, as `account.id`; `\.` is a literal dot. May be repeated
    #[arg(long = "path", value_name = "PATH", requires = "by_args", value_parser = path)]
    paths: Vec<unique_keys::Path>,
    /// The job's queue [default: default]
    #[arg(long)]
    queue: Option<String>,
    /// When the job is to run, in RFC 3339
    #[arg(long, value_name = "TIME")]
    scheduled_at: Option<Moment>,
    /// The client's clock, in RFC 3339 [default: this machine's]
    #[arg(long, value_name = "TIME")]
    now: Option<Moment>,
    /// Unique by args
    #[arg(long)]
    by_args: bool,
    /// Unique within periods of this length, such as 15m or 7d
    #[arg(long, value_name = "LENGTH")]
    by_period: Option<Time>,
    /// Unique by queue
    #[arg(long)]
    by_queue: bool,
    /// Unique among jobs in these states
    #[arg(long, value_name = "STATE,...", value_delimiter = ',')]
    by_state: Option<Vec<String>>,
    /// Leave the kind out of the key
    #[arg(long)]
    exclude_kind: bool,
}

/// The first three are null for a job that is not unique.
#[derive(Serialize)]
struct Computed {
    sha256: Option<String>,
    state_mask: Option<u8>,
    preimage: Option<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    warnings: Vec<String>,
}

pub fn main(args: Args) -> Result<u8, Error> {
    if let Some(path) = &args.cases {
        return cases::main(path, args.json);
    }
    let clock = || Some(Moment::utc(SystemTime::now().try_into().ok()?));
    let now = args.job.now.or_else(clock).ok_or(Error::Input("this machine's clock is wrong: give --now".into()))?;
    let job = args.job.into_job()?;
    let unique = job.unique(now).map_err(|refusal| Error::Input(refusal.to_string()))?;
    let mut computed = Computed::new(&job, unique.as_ref());
    if let Ok(Some(go)) = (Job { args: job.args.as_deref().map(as_go_encodes), ..job }).unique(now)
        && Some(&go) != unique.as_ref()
    {
        let warning = "River's Go client would compact or escape these args before hashing (UK-16), and so get";
        computed.warnings.push(format!("{warning} {}", go.key()));
    }
    match unique {
        _ if args.json => return show_json(&computed).map(|()| 0),
        Some(unique) => {
            let states: Vec<_> =
                State::ALL.into_iter().filter(|state| unique.mask.has(*state)).map(State::name).collect();
            show(format_args!("key         {}\n", unique.key()));
            show(format_args!("state mask  {} ({}): {}\n", unique.mask.0, unique.mask, states.join(", ")));
            show(format_args!("preimage    {}\n", plain(&unique.preimage)));
        }
        None => show("no key: with no --by-args, --by-period, --by-queue or --by-state the job is not unique (UK-3)\n"),
    }
    computed.warnings.iter().for_each(|warning| anstream::eprintln!("warning: {warning}"));
    Ok(0)
}

impl Flags {
    fn into_job(self) -> Result<Job, Error> {
        let from_file = self.args_file.map(|path| read(&path, LARGEST_ARGS as u64 >> 20));
        Ok(Job {
            kind: self.kind.map(Into::into),
            args: from_file.transpose()?.or(self.args).or(Some("{}".into())),
            paths: self.paths,
            queue: self.queue.filter(|queue| !queue.is_empty()).map(Into::into),
            scheduled_at: self.scheduled_at,
            by_args: self.by_args,
            by_period: self.by_period.unwrap_or_default(),
            by_queue: self.by_queue,
            by_state: self
                .by_state
                .map(|names| names.into_iter().filter(|name| !name.is_empty()).map(Into::into).collect()),
            exclude_kind: self.exclude_kind,
            ..Job::default()
        })
    }
}

impl Computed {
    fn new(job: &Job, unique: Option<&Unique>) -> Computed {
        let open = job.open_point().map(|point| format!("clients need not agree on this key, since {point} (UK-11)"));
        Computed {
            sha256: unique.map(|unique| unique.key().to_string()),
            state_mask: unique.map(|unique| unique.mask.0),
            preimage: unique.map(|unique| unique.preimage.clone()),
            warnings: open.into_iter().collect(),
        }
    }
}

/// Names with dots between them. A backslash makes the next character literal.
fn path(text: &str) -> Result<unique_keys::Path, String> {
    let (mut names, mut name, mut characters) = (vec![], String::new(), text.chars());
    while let Some(character) = characters.next() {
        match character {
            '.' => names.push(std::mem::take(&mut name).into()),
            '\\' => name.push(characters.next().ok_or("a path cannot end in a lone backslash")?),
            other => name.push(other),
        }
    }
    names.push(name.into());
    Ok(names)
}

fn read(path: &Path, most_mib: u64) -> Result<String, Error> {
    let text = if path == Path::new("-") { read_text(std::io::stdin(), most_mib) } else { read_file(path, most_mib) };
    text.map_err(|error| Error::Input(format!("cannot read {}: {error}", path.display())))
}

fn show_json(value: &impl Serialize) -> Result<(), Error> {
    let text = serde_json::to_string_pretty(value).map_err(|error| Error::Harness(error.to_string()))?;
    // JSON may hold these as they are, but a terminal would act on them or drop them.
    let escaped = |c: char| if c.is_control() && c != '\n' { format!("\\u{:04x}", u32::from(c)) } else { c.into() };
    show(text.chars().map(escaped).collect::<String>() + "\n");
    Ok(())
}
