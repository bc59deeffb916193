//! The faults that can be planted in the reference consumer, to prove that the rules catch them.

use lockstride_engine::Mutant;
use lockstride_models::dlq_redirect::{DL_19, DL_20, DL_21};
use lockstride_models::orderly_retry::*;

lockstride_engine::mutants! {
    /// One switch that makes the reference consumer wrong in one way.
    ClientMutant;
    LockTimeoutGrants = "lock-timeout-grants", [OR_1], "Takes a lock request that times out as granted.";
    AnyAnswerGrants = "any-answer-grants", [OR_1], "Takes any answer with code 0 as granting every queue.";
    NeverRenews = "never-renews", [OR_1], "Locks a queue once, and trusts that lock for ever.";
    UnlocksDuringCall = "unlocks-during-call", [OR_2], "Gives up a queue without waiting for its running call.";
    ForcesUnlock = "forces-unlock", [OR_2], "Unlocks under a call once the lock is 20 s old, as Java does.";
    ShutdownUnlocksDuringCall = "shutdown-unlocks-during-call", [OR_2], "Shuts down under a call, as Java does.";
    TwoCallsOnOneQueue = "two-calls-on-one-queue", [OR_2], "Runs two calls on one queue at a time.";
    IgnoresClientLease = "ignores-client-lease", [OR_3], "Keeps delivering while its renewals fail.";
    IgnoresMembership = "ignores-membership", [OR_5], "Shares out queues among the members that it saw first.";
    UnlocksBeforeCommit = "unlocks-before-commit", [OR_8], "Unlocks a queue that it gives up, and then commits.";
    FailedMessageGoesLast = "failed-message-goes-last", [OR_10], "Puts a failed message at the back of the buffer.";
    RepullsFromCommit = "repulls-from-commit", [OR_11], "Goes back to the committed offset after a failed pull.";
    FailedQueryMeansNoOffset = "failed-query-means-no-offset", [OR_12], "Uses the start policy after a failed query.";
    TrustsTagHash = "trusts-tag-hash", [OR_13], "Delivers whatever passes the broker's filter.";
    KeepsBodyCompressed = "keeps-body-compressed", [OR_13], "Gives the listener a body that is still compressed.";
    CommitsPullOffset = "commits-pull-offset", [OR_14], "Commits the offset that it has pulled up to.";
    CommitsBeforeHandoverAnswer = "commits-before-handover-answer", [OR_14], "Commits as it begins a handover.";
    CommitsLastOffset = "commits-last-offset", [OR_15], "Commits the last settled offset, not the next.";
    ErrorIsSuccess = "error-is-success", [OR_19, OR_14], "Counts a call that throws as a success.";
    DefaultBudgetIs16 = "default-budget-is-16", [OR_20], "Reads an orderly budget of -1 as 16.";
    DefaultBudgetIsSpent = "default-budget-is-spent", [OR_20], "Reads an orderly budget of -1 as used up.";
    HandsOverEarly = "hands-over-early", [OR_21], "Hands a message over one call too soon.";
    HandsOverLate = "hands-over-late", [OR_21], "Hands a message over one call too late.";
    ZeroBudgetIsUnlimited = "zero-budget-is-unlimited", [OR_21], "Reads an orderly budget of 0 as unlimited.";
    AttemptFollowsCounter = "attempt-follows-counter", [OR_23], "Raises the delivery attempt with each local retry.";
    HalvesSuspend = "halves-suspend", [OR_24], "Suspends a queue for half the time.";
    NewMessageWakesQueue = "new-message-wakes-queue", [OR_24], "Ends a suspend when a message arrives.";
    StaysAfterAcknowledgement = "stays-after-acknowledgement", [OR_28], "Keeps a message that it has handed over.";
    MovesOnAfterFailedSends = "moves-on-after-failed-sends", [OR_29], "Drops a message whose publication fails.";
    PublishesBareCounter = "publishes-bare-counter", [OR_30, OR_32], "Publishes the counter without adding 1.";
    ResendsLoseCounts = "resends-lose-counts", [OR_30], "Leaves both counts out of a resend, as Java does.";
    DropsFlag = "drops-flag", [OR_31], "Publishes a message without its flag.";
    OverwritesOriginId = "overwrites-origin-id", [OR_31], "Replaces ORIGIN_MESSAGE_ID in each publication.";
    MarksPlainBodyCompressed = "marks-plain-body-compressed", [OR_31], "Publishes a decompressed body as compressed.";
    OneSend = "one-send", [OR_33], "Never resends a publication.";
    FourSends = "four-sends", [OR_33], "Makes up to four sends for a publication.";
    ResendsToSameBroker = "resends-to-same-broker", [OR_34], "Resends to the broker that has just failed.";
    NoDefaultRoute = "no-default-route", [OR_36], "Fails a publication when the retry topic has no route.";
    ResendsAfterSuccess = "resends-after-success", [OR_39], "Sends a publication again after code 0.";
    ConcurrentBudgetIsUnlimited = "concurrent-budget-is-unlimited", [OR_40], "Reads a concurrent -1 as unlimited.";
    LostConnectionEndsPulls = "lost-connection-ends-pulls", [OR_41], "Stops pulling when a connection is lost.";
    LocksOnSlave = "locks-on-slave", [OR_42], "Takes its locks from a slave, if the route has one.";
    NeverRefreshesRoute = "never-refreshes-route", [OR_42], "Keeps the first route that it gets for a topic.";
    NoFinalCommit = "no-final-commit", [OR_46], "Shuts down without committing.";

    DeepResendTimeoutSettles = "deep-resend-timeout-settles", [OR_29],
        "Drops a message when its send gets an error and the resend times out.";
    DeepThirdSendStays = "deep-third-send-stays", [OR_28],
        "Keeps what it hands over, once a send has got an error and the resend has lost its connection.";
    DeepPullsEnd = "deep-pulls-end", [OR_41],
        "Stops pulling when a pull gets an error and the next loses its connection.";
    DeepReconnectCommitsAhead = "deep-reconnect-commits-ahead", [OR_14],
        "Commits what it has only pulled, once a pull has lost its connection and the next heartbeat has got an error.";
    DeepMembersFrozen = "deep-members-frozen", [OR_5],
        "Misses changes of membership, once a request for the members has got an error and the next has timed out.";
    DeepSecondQueryMeansNoOffset = "deep-second-query-means-no-offset", [OR_12],
        "Uses the start policy when a query times out and the next gets an error.";
    DeepSecondLockAssumed = "deep-second-lock-assumed", [OR_1],
        "Takes a lock as granted when one request gets an error and the next times out.";
    DeepRouteFrozen = "deep-route-frozen", [OR_42],
        "Misses a failover, once a pull has lost its connection and the next request for a route has timed out.";
    DeepLeaseIgnored = "deep-lease-ignored", [OR_3],
        "Outlasts its lease, once a heartbeat has timed out and the next lock request has got an error.";
    DeepRepullsFromCommit = "deep-repulls-from-commit", [OR_11],
        "Goes back to the committed offset when a pull times out and the next gets an error.";
    DeepNoFinalCommit = "deep-no-final-commit", [OR_46],
        "Shuts down without committing, once a lock request has lost its connection and the members have got an error.";
    DeepDropsFlag = "deep-drops-flag", [OR_31],
        "Publishes messages without their flag, once a send has timed out and the resend has got an error.";

    CommitsBeforeSendBackAnswer = "commits-before-send-back-answer", [DL_19], "Commits as it begins a send-back.";
    SendBackTimeoutSettles = "send-back-timeout-settles", [DL_19], "Takes a send-back that times out as stored.";
    SkipsRetryTopic = "skips-retry-topic", [DL_20], "Does not subscribe to the retry topic.";
    ShowsRetryTopic = "shows-retry-topic", [DL_20], "Shows a retried message under the retry topic's name.";
    OmitsBudget = "omits-budget", [DL_20], "Leaves the budget out of a send-back.";
    NoPublicationAfterSendBack = "no-publication-after-send-back", [DL_21], "Gives up when a send-back fails.";

    DeepSendBackSettles = "deep-send-back-settles", [DL_19],
        "Takes a send-back as stored when it times out and the one before got an error.";
}

impl ClientMutant {
    /// Those that the rules of this suite must catch.
    pub fn of_suite(suite: &str) -> Vec<Mutant> {
        ClientMutant::all().into_iter().filter(|mutant| mutant.rules[0].suite == suite).collect()
    }
}
