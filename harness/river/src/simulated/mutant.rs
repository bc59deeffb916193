//! The faults that can be planted in the reference producer, to prove that the rules catch them.

use lockstride_models::unique_keys::*;

lockstride_engine::mutants! {
    /// One switch that makes the reference producer wrong in one way.
    ProducerMutant;
    QueueBeforePeriod = "queue-before-period", [UK_1], "Hashes the queue before the period.";
    NoLeadingAmpersand = "no-leading-ampersand", [UK_1], "Leaves out the first `&` of the preimage.";
    StoresHexKey = "stores-hex-key", [UK_1], "Stores the key's hex digits in place of its bytes.";
    HashesStates = "hashes-states", [UK_2], "Hashes `by_state` too.";
    HashesPeriodLength = "hashes-period-length", [UK_2], "Hashes the period's length too.";
    EmptyKeyForPlainJobs = "empty-key-for-plain-jobs", [UK_3], "Stores an empty key for a job that is not unique.";
    KeepsMemberOrder = "keeps-member-order", [UK_4], "Hashes the members in the order given.";
    SortsByUtf16 = "sorts-by-utf16", [UK_4], "Sorts names by their UTF-16 units.";
    ReencodesValues = "reencodes-values", [UK_5], "Decodes each value and encodes it again.";
    SortsNestedObjects = "sorts-nested-objects", [UK_5], "Sorts the members of nested objects too.";
    StripsInnerWhitespace = "strips-inner-whitespace", [UK_5], "Takes the whitespace out of values.";
    LastNameWins = "last-name-wins", [UK_6], "Keeps the last of the members that share a name.";
    NameAsPath = "name-as-path", [UK_6], "Reads a dot in a member's name as a step in a path.";
    CopiesNames = "copies-names", [UK_7], "Hashes names as they are spelled.";
    AlwaysEscapesNames = "always-escapes-names", [UK_7], "Escapes `<` in every name.";
    NullArgsAsEmpty = "null-args-as-empty", [UK_8], "Hashes `null` args as `{}`.";
    MissingIsNull = "missing-is-null", [UK_9], "Hashes `null` for a selected path that leads nowhere.";
    AllMissingIsObject = "all-missing-is-object", [UK_9], "Hashes `{}` when no selected path leads anywhere.";
    SplitsLiteralDot = "splits-literal-dot", [UK_9], "Splits a selected name at its dots.";
    FirstParentOnly = "first-parent-only", [UK_9], "Looks only under the first of a repeated parent.";
    SharedTypeOnce = "shared-type-once", [UK_9], "Selects the fields of a struct type only where it first meets it.";
    SortsPathsByName = "sorts-paths-by-name", [UK_10], "Sorts selected paths name by name.";
    IgnoresScheduledAt = "ignores-scheduled-at", [UK_12], "Takes the period from its clock, always.";
    InsertIgnoresScheduledAt = "insert-ignores-scheduled-at", [UK_12], "Takes the period from its clock in an insert.";
    CountsFrom1970 = "counts-from-1970", [UK_13], "Counts periods from the Unix epoch.";
    KeepsOffset = "keeps-offset", [UK_13], "Writes the period in the offset that the time came with.";
    RoundsToNearest = "rounds-to-nearest", [UK_13], "Rounds to the nearest start of a period.";
    MaskReversed = "mask-reversed", [UK_14], "Numbers the bits of the mask from the other end.";
    DefaultLacksPending = "default-lacks-pending", [UK_14], "Leaves pending out of the default states.";
    RunningNotRequired = "running-not-required", [UK_15], "Accepts a `by_state` without running.";
    StoresNoKey = "stores-no-key", [UK_17], "Stores no key, and guards only against its own inserts.";
    StoresDefaultMask = "stores-default-mask", [UK_18], "Stores the default mask, whatever was asked for.";
    ScheduledStartsAvailable = "scheduled-starts-available", [UK_18], "Inserts a scheduled job as available.";
    DuplicateReturnsRequest = "duplicate-returns-request", [UK_19], "Returns the new job in place of the holder.";
    DuplicateUnflagged = "duplicate-unflagged", [UK_19], "Never sets the duplicate flag.";
    DuplicateOverwrites = "duplicate-overwrites", [UK_19], "Gives the holder the duplicate's `scheduled_at`.";
    ResultsById = "results-by-id", [UK_21], "Sorts the results of a batch by id.";
    BatchJobByJob = "batch-job-by-job", [UK_21], "Commits the jobs of a batch that come before an invalid one.";
    DropsRepeatedKey = "drops-repeated-key", [UK_22], "Silently drops a job whose key is already in the batch.";
    TransactionUsesPool = "transaction-uses-pool", [UK_24], "Inserts outside the caller's transaction.";
    LooksUpThenInserts = "looks-up-then-inserts", [UK_25], "Looks for a holder, and then inserts with no guard.";
    DoesNothingOnConflict = "does-nothing-on-conflict", [UK_25], "Uses `DO NOTHING`, with a read in the same statement.";
    RemembersKeys = "remembers-keys", [UK_27, UK_36], "Answers from memory for a key that it has inserted.";
    RetryClearsKey = "retry-clears-key", [UK_28], "Clears a row's key when it retries it.";
    NotifiesElsewhere = "notifies-elsewhere", [UK_29], "Notifies on another connection, before the commit.";
    NotifiesWithoutSchema = "notifies-without-schema", [UK_29], "Leaves the schema out of the channel's name.";
    NeverNotifies = "never-notifies", [UK_29], "Sends no notification.";
    RepliesBeforeCommit = "replies-before-commit", [UK_31], "Reports success as it sends the commit.";
    SwallowsCommitError = "swallows-commit-error", [UK_31], "Reports success when the commit fails.";
    ReconnectsInTransaction = "reconnects-in-transaction", [UK_32], "Carries a cut transaction on over a new connection.";
    RetriesLostInsert = "retries-lost-insert", [UK_33], "Inserts again when the reply to its commit is lost.";
    KeepsDeadConnection = "keeps-dead-connection", [UK_34], "Never replaces a connection that has died.";
    StandbyRefusalIsDuplicate = "standby-refusal-is-duplicate", [UK_35], "Reports a standby's refusal as a duplicate.";
}
