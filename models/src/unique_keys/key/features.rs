//! What is special about a job, and so which rules its key puts to the test.
//!
//! A hash does not say why it is wrong. But once a job is as simple as it can be while its key stays wrong, whatever
//! is still special about it is the cause.

use std::collections::BTreeSet;

use super::{Json, Question, Refusal, Text, YEAR_ONE, as_go_encodes, compact};
use crate::unique_keys::*;
use crate::{Rule, Time};

const DAY: Time = Time::secs(24 * 3600);

macro_rules! features {
    ($($feature:ident: $rule:ident, $words:literal;)+) => {
        /// The most telling comes first.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub enum Feature { $(#[doc = $words] $feature,)+ }

        impl Feature {
            pub fn rule(self) -> &'static Rule {
                match self { $(Feature::$feature => $rule,)+ }
            }

            pub fn words(self) -> &'static str {
                match self { $(Feature::$feature => $words,)+ }
            }
        }
    };
}

features! {
    UnknownState: UK_15, "an unknown state";
    MissingState: UK_15, "a set without a required state";
    ShortPeriod: UK_15, "a period under a second";
    NothingButNoKind: UK_15, "`exclude_kind` with nothing else to hash";
    EmptyStates: UK_14, "an empty `by_state`";
    Encoding: UK_16, "args that the client has to encode";
    SharedTypes: UK_9, "selected fields in two structs of one type";
    PointerTypes: UK_9, "selected fields behind a pointer";
    EmbeddedTypes: UK_9, "selected fields in an embedded struct";
    TagOptions: UK_9, "selected fields whose tags have options";
    RepeatedParent: UK_9, "a selected path through a repeated name";
    RepeatedLeaf: UK_9, "a selected name that is repeated";
    SeveralPaths: UK_10, "several selected paths";
    DottedPath: UK_9, "a selected name with a dot";
    ColonPath: UK_9, "a selected name that starts with a colon";
    PunctuatedPath: UK_9, "a selected name with punctuation";
    OddPath: UK_9, "a selected name with an escape or beyond ASCII";
    NothingFound: UK_9, "selected paths that all lead nowhere";
    MissingPath: UK_9, "a selected path that leads nowhere";
    SelectedNull: UK_9, "a selected null";
    NestedPath: UK_9, "a nested selected path";
    SelectedPath: UK_9, "a selected path";
    NotAnObject: UK_8, "args that are no object";
    RepeatedName: UK_6, "a repeated name";
    EmptyName: UK_6, "an empty name";
    DottedName: UK_6, "a name with a dot";
    ColonName: UK_6, "a name that starts with a colon";
    PunctuatedName: UK_6, "a name with punctuation";
    SeveralOddMembers: UK_4, "several members, with names beyond ASCII";
    SeveralMembers: UK_4, "several members";
    EscapedName: UK_7, "a name that must be escaped";
    MarkupName: UK_7, "a name with `<`, `>` or `&`";
    RespelledName: UK_7, "a name with a needless escape";
    UnicodeName: UK_7, "a name beyond ASCII";
    NumericName: UK_6, "a name that is a number";
    InnerWhitespace: UK_5, "whitespace inside a value";
    OuterWhitespace: UK_4, "whitespace around the members";
    NestedMembers: UK_5, "a nested object with several members";
    NumberSpelling: UK_5, "a number with a sign, fraction or exponent";
    LongNumber: UK_5, "a number of over 15 digits";
    OddString: UK_5, "a string with an escape or beyond ASCII";
    Null: UK_5, "a null";
    Nesting: UK_5, "a nested value";
    OneMember: UK_4, "args with a member";
    Offset: UK_13, "a time with an offset";
    OddPeriod: UK_13, "a period that does not divide a day";
    FarInstant: UK_13, "a time before 1970 or after 2261";
    InsidePeriod: UK_13, "a time inside a period";
    Schedule: UK_12, "a period with `scheduled_at`";
    PeriodAndQueue: UK_1, "a period together with a queue";
    Period: UK_13, "a period";
    Extras: UK_2, "a priority, tags, attempts or pending";
    NoOption: UK_3, "no unique option";
    StatesAlone: UK_3, "`by_state` as the only option";
    States: UK_2, "a set of states";
    NoKind: UK_1, "`exclude_kind`";
    DefaultQueue: UK_2, "the default queue";
    Queue: UK_1, "`by_queue`";
    Args: UK_1, "`by_args`";
}

impl Refusal {
    pub fn feature(&self) -> Feature {
        match self {
            Refusal::BadArgs(_) | Refusal::NotAnObject => Feature::NotAnObject,
            Refusal::UnknownState(_) => Feature::UnknownState,
            Refusal::MissingState(_) => Feature::MissingState,
            Refusal::ShortPeriod => Feature::ShortPeriod,
            Refusal::NothingButNoKind => Feature::NothingButNoKind,
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Features(pub BTreeSet<Feature>);

impl Features {
    pub fn of(question: &Question) -> Features {
        use Feature::*;
        let (mut all, job) = (Features::default(), question.job);
        let hashes_more = job.by_args || job.by_queue || job.has_period();
        all.0.extend(job.checked_mask().err().map(|refusal| refusal.feature()));
        all.add(EmptyStates, job.by_state.as_ref().is_some_and(Vec::is_empty));
        all.add(Args, job.by_args);
        all.add(Queue, job.by_queue);
        all.add(DefaultQueue, job.by_queue && job.queue.is_none());
        all.add(NoKind, job.exclude_kind);
        all.add(States, job.by_state.is_some());
        all.add(StatesAlone, job.by_state.is_some() && !hashes_more);
        all.add(NoOption, !job.has_options());
        all.add(Extras, job.pending || job.priority.is_some() || job.max_attempts.is_some() || !job.tags.is_empty());
        if job.has_period() {
            all.period(job, job.scheduled_at.or((question.route == Route::Key).then_some(question.clock[0])));
        }
        match &job.args {
            _ if !job.by_args => {}
            None => {
                all.add(Encoding, job.message.contains(|c: char| !c.is_ascii_alphanumeric() && !" -_.".contains(c)))
            }
            Some(args) => {
                all.add(Encoding, question.route == Route::Insert && as_go_encodes(args) != *args);
                all.args(question, args);
            }
        }
        all
    }

    fn add(&mut self, feature: Feature, applies: bool) {
        if applies {
            self.0.insert(feature);
        }
    }

    fn period(&mut self, job: &Job, instant: Option<Moment>) {
        use Feature::*;
        self.add(Period, true);
        self.add(PeriodAndQueue, job.by_queue);
        self.add(Schedule, job.scheduled_at.is_some());
        self.add(OddPeriod, !DAY.as_nanos().is_multiple_of(job.by_period.as_nanos()));
        let Some(instant) = instant else { return };
        self.add(Offset, !instant.offset.is_zero());
        self.add(FarInstant, !(0..i128::from(i64::MAX)).contains(&instant.nanos()));
        self.add(InsidePeriod, (instant.nanos() - YEAR_ONE) % i128::from(job.by_period.as_nanos()) != 0);
    }

    fn args(&mut self, question: &Question, text: &str) {
        use Feature::*;
        let (job, Ok(args)) = (question.job, Json::parse(text)) else { return };
        let compacted = compact(text);
        if question.route == Route::Key && compacted != text {
            let is_hashed =
                Job { args: Some(compacted), ..job.clone() }.unique(question.clock[0]) != question.expected();
            self.add(if is_hashed { InnerWhitespace } else { OuterWhitespace }, true);
        }
        if !job.paths.is_empty() {
            return self.paths(job, &args);
        }
        let members = args.members();
        let names: BTreeSet<_> = members.iter().map(|(name, _)| &name.decoded).collect();
        self.add(NotAnObject, !matches!(args, Json::Object(_)));
        self.add(OneMember, !members.is_empty());
        self.add(RepeatedName, names.len() < members.len());
        self.add(SeveralMembers, names.len() > 1);
        self.add(SeveralOddMembers, names.len() > 1 && names.iter().any(|name| !name.is_ascii()));
        for (name, value) in members {
            self.name(&name.decoded);
            self.spelling(name);
            self.value(value);
        }
    }

    fn name(&mut self, decoded: &str) {
        use Feature::*;
        self.add(EmptyName, decoded.is_empty());
        self.add(DottedName, decoded.contains('.'));
        self.add(ColonName, decoded.starts_with(':'));
        self.add(PunctuatedName, decoded.contains(is_path_syntax));
        self.add(NumericName, decoded.parse::<i64>().is_ok());
    }

    fn spelling(&mut self, Text { spelled, decoded }: &Text) {
        use Feature::*;
        self.add(EscapedName, decoded.contains(|c: char| c < ' ' || "\"\\\u{2028}\u{2029}".contains(c)));
        self.add(MarkupName, decoded.contains(['<', '>', '&']));
        self.add(RespelledName, *spelled != Text::plainly(decoded).spelled);
        self.add(UnicodeName, !decoded.is_ascii());
    }

    fn value(&mut self, value: &Json) {
        use Feature::*;
        match value {
            Json::Word(word) if word.starts_with(char::is_alphabetic) => self.add(Null, word == "null"),
            Json::Word(number) => {
                self.add(NumberSpelling, number.contains(|c: char| !c.is_ascii_digit()));
                self.add(LongNumber, number.len() > 15);
            }
            Json::String(Text { spelled, .. }) => {
                self.add(OddString, !spelled.is_ascii() || spelled.contains(['\\', '<', '>', '&', '\x7f']));
            }
            Json::Array(items) => items.iter().for_each(|item| self.value(item)),
            Json::Object(members) => members.iter().for_each(|(_, value)| self.value(value)),
        }
        self.add(Nesting, matches!(value, Json::Array(_) | Json::Object(_)));
        self.add(NestedMembers, value.members().len() > 1);
    }

    fn paths(&mut self, job: &Job, args: &Json) {
        use Feature::*;
        for style in &job.types {
            self.0.insert(match style {
                TypeStyle::Shared => SharedTypes,
                TypeStyle::Pointers => PointerTypes,
                TypeStyle::Embedded => EmbeddedTypes,
                TypeStyle::TagOptions => TagOptions,
            });
        }
        let found = job.paths.iter().filter(|path| self.follow(path, args)).count();
        self.add(SelectedPath, true);
        self.add(NestedPath, job.paths.iter().any(|path| path.len() > 1));
        self.add(SeveralPaths, found > 1);
        self.add(NothingFound, found == 0);
        self.add(MissingPath, found < job.paths.len());
    }

    /// Returns whether the path leads to a value.
    fn follow(&mut self, path: &Path, args: &Json) -> bool {
        use Feature::*;
        let (mut values, mut names) = (vec![args], vec![]);
        for (depth, name) in path.iter().enumerate() {
            let members = values.iter().flat_map(|value| value.members()).filter(|member| member.0.decoded == *name);
            let members: Vec<_> = members.collect();
            self.add(if depth + 1 < path.len() { RepeatedParent } else { RepeatedLeaf }, members.len() > 1);
            names.extend(members.iter().map(|(name, _)| name));
            values = members.into_iter().map(|(_, value)| value).collect();
        }
        let Some(value) = values.first() else { return false };
        // Names and values are written alike with and without paths, so a fault in that explains both.
        self.add(OneMember, true);
        for name @ Text { spelled, decoded } in names {
            self.spelling(name);
            self.add(DottedPath, decoded.contains('.'));
            self.add(ColonPath, decoded.starts_with(':'));
            self.add(PunctuatedPath, decoded.contains(is_path_syntax));
            self.add(OddPath, !spelled.is_ascii() || spelled.contains(['\\', '<', '>', '&']));
        }
        self.add(SelectedNull, matches!(value, Json::Word(word) if word == "null"));
        self.value(value);
        true
    }
}

/// Whether some library gives the character a meaning in its paths.
fn is_path_syntax(character: char) -> bool {
    character.is_ascii_punctuation() && !"_-<>&\"\\".contains(character)
}
