//! Jobs as an adapter is sent them.

use lockstride_models::Time;
use lockstride_models::unique_keys::{DEFAULT_QUEUE, ECHO_KIND, Job, Probe, TOKEN_MEMBER, Ticket};
use serde_json::value::RawValue;

use super::protocol::{AnyJob, Extension, InsertOptions, JobRequest, KeyRequest, UniqueOptions};
use super::rows::token_tag;

/// What one adapter understands.
#[derive(Default)]
pub struct Dialect {
    pub extensions: Vec<Extension>,
    /// It is of upstream's profile, and older than `selected_unique_components`.
    pub refuses_paths: bool,
}

impl Dialect {
    pub fn has(&self, extension: Extension) -> bool {
        self.extensions.contains(&extension)
    }

    /// Nothing if the profile has no way to say it.
    pub fn key_request<'a>(&self, Probe { job, now }: &'a Probe) -> Option<KeyRequest<'a>> {
        let (args, any_job) = if self.has(Extension::AnyJob) {
            (None, any_job(job))
        } else {
            let args = RawValue::from_string(without_whitespace(&job.encoded_args())).ok()?;
            let paths = some(&job.paths).filter(|_| !self.refuses_paths);
            (Some(args), AnyJob { selected_unique_components: paths, ..AnyJob::default() })
        };
        let queue = job.queue.as_deref().or((!self.has(Extension::ChecksOptions)).then_some(DEFAULT_QUEUE));
        let options = UniqueOptions { by_period_nanos: Some(job.by_period.as_nanos()), ..options(job) };
        Some(KeyRequest { kind: job.kind(), args, any_job, now: *now, scheduled_at: job.scheduled_at, queue, options })
    }

    /// Nothing if the profile has no way to say it.
    pub fn job_request<'a>(&self, Ticket { token, job }: &'a Ticket) -> Option<JobRequest<'a>> {
        let is_echo = job.kind() == ECHO_KIND && job.args.is_none() && job.paths.is_empty();
        let whole_millis = Some(job.by_period.as_millis()).filter(|millis| Time::millis(*millis) == job.by_period);
        if !self.has(Extension::AnyJob) && (!is_echo || whole_millis.is_none()) {
            return None;
        }
        let by_period_nanos = whole_millis.is_none().then_some(job.by_period.as_nanos());
        let tagged = self.has(Extension::NoMetadata);
        let tags: Vec<_> = job.tags.iter().cloned().chain(tagged.then(|| token_tag(*token))).collect();
        let opts = InsertOptions {
            max_attempts: job.max_attempts,
            metadata: (!tagged).then(|| [(TOKEN_MEMBER.into(), (*token).into())].into_iter().collect()),
            pending: job.pending.then_some(true),
            priority: job.priority,
            queue: job.queue.as_deref(),
            scheduled_at: job.scheduled_at,
            tags: Some(tags).filter(|tags| !tags.is_empty()),
            unique: job.has_options().then(|| UniqueOptions {
                by_period_ms: whole_millis,
                by_period_nanos,
                ..options(job)
            }),
        };
        let any_job = if is_echo { AnyJob::default() } else { any_job(job) };
        Some(JobRequest { message: &job.message, kind: (!is_echo).then(|| job.kind()), any_job, opts })
    }
}

fn any_job(job: &Job) -> AnyJob<'_> {
    AnyJob {
        args_json: Some(job.encoded_args().into()),
        selected_unique_components: some(&job.paths),
        types: some(&job.types),
    }
}

fn options(job: &Job) -> UniqueOptions<'_> {
    UniqueOptions {
        by_args: job.by_args,
        by_period_ms: None,
        by_period_nanos: None,
        by_queue: job.by_queue,
        by_state: job.by_state.as_deref(),
        exclude_kind: job.exclude_kind,
    }
}

fn some<T>(list: &[T]) -> Option<&[T]> {
    Some(list).filter(|list| !list.is_empty())
}

/// Leaves every token as it is.
fn without_whitespace(json: &str) -> String {
    let (mut in_string, mut escaped) = (false, false);
    let keep = |letter: &char| {
        in_string ^= *letter == '"' && !escaped;
        escaped = *letter == '\\' && !escaped;
        in_string || !letter.is_ascii_whitespace()
    };
    json.chars().filter(keep).collect()
}
