//! The faults that can be planted in the simulated broker, to prove that the rules catch them.

use lockstride_models::dlq_redirect::*;

lockstride_engine::mutants! {
    /// One switch that makes every broker of a cluster wrong in one way.
    BrokerMutant;
    GrantsHeldLock = "grants-held-lock", [DL_1], "Grants a lock that another client holds.";
    RenewalKeepsLease = "renewal-keeps-lease", [DL_1], "Grants a renewal but lets the first lease run out.";
    AnyoneUnlocks = "anyone-unlocks", [DL_1], "Lets any client free a lock.";
    UnlocksOnDisconnect = "unlocks-on-disconnect", [DL_2], "Frees a lock when its connection closes.";
    RedirectsAtMaximum = "redirects-at-maximum", [DL_3], "Dead-letters a send whose count equals the maximum.";
    WritesBothTopics = "writes-both-topics", [DL_3], "Stores a dead-lettered send in the retry topic too.";
    RedirectsAnyTopic = "redirects-any-topic", [DL_3], "Dead-letters exhausted sends to ordinary topics.";
    IgnoresLocks = "ignores-locks", [DL_4], "Retries a send although the group holds a lock.";
    CountsExpiredLocks = "counts-expired-locks", [DL_4], "Dead-letters a send because of an expired lock.";
    CountsOtherGroupsLocks = "counts-other-groups-locks", [DL_4], "Dead-letters a send for another group's lock.";
    GroupMaximumWins = "group-maximum-wins", [DL_5], "Ignores the maximum in the request.";
    AbsentMaximumIsZero = "absent-maximum-is-zero", [DL_5], "Reads a missing maximum as 0.";
    UsesProducerGroup = "uses-producer-group", [DL_5], "Takes the default maximum from the producer's group.";
    AcceptsAnyQueue = "accepts-any-queue", [DL_6], "Accepts a send to a queue that the topic lacks.";
    RaisesSendCount = "raises-send-count", [DL_7], "Adds 1 to the count of a send to the retry topic.";
    DropsFlag = "copy-drops-flag", [DL_7], "Clears the flag of a send to the retry topic.";
    DropsCompressionBits = "copy-drops-compression-bits", [DL_7], "Clears the compression bits of such a send.";
    SendBackRedirectsLate = "send-back-redirects-late", [DL_9], "Retries a send-back whose count equals the maximum.";
    SendBackKeepsCount = "send-back-keeps-count", [DL_9], "Does not raise the count of a send-back.";
    IgnoresNegativeLevel = "ignores-negative-level", [DL_9], "Retries a send-back whose level is negative.";
    SendBackHeedsLocks = "send-back-heeds-locks", [DL_9], "Dead-letters a send-back when the group holds a lock.";
    OverwritesRetryTopic = "copy-overwrites-retry-topic", [DL_10], "Replaces RETRY_TOPIC at each send-back.";
    OverwritesOriginId = "copy-overwrites-origin-id", [DL_10], "Replaces ORIGIN_MESSAGE_ID at each send-back.";
    DelaysDeadLetters = "delays-dead-letters", [DL_12], "Applies the delay to a dead-letter copy.";
    LevelOffByOne = "level-off-by-one", [DL_12], "Waits for the delay of the level below.";
    LosesHighLevels = "loses-high-levels", [DL_12], "Never releases a copy whose level is above the last.";
    WriteOnlyDlq = "write-only-dlq", [DL_14], "Creates the dead-letter queue without read permission.";
    DlqKeepsQueueId = "dlq-keeps-queue-id", [DL_14], "Dead-letters a send under the queue id that it asked for.";
    SlaveAcceptsSends = "slave-accepts-sends", [DL_15], "Stores sends and send-backs on a slave.";
    SlaveReleases = "slave-releases-delayed", [DL_15], "Releases delayed copies on a slave.";
    RestartKeepsLocks = "restart-keeps-locks", [DL_16], "Keeps its locks across a restart.";
    RestartDropsDelayed = "restart-drops-delayed", [DL_16], "Forgets pending delayed copies at a restart.";
    SkipsSlaveWait = "skips-slave-wait", [DL_16], "Acknowledges a send that no slave has, in every mode.";
    Deduplicates = "deduplicates", [DL_18], "Acknowledges a repeated handover without storing it.";
    NeverFlushesOffsets = "never-flushes-offsets", [DL_22], "Writes offsets to disk only at a clean stop.";
    NeverCopiesOffsets = "never-copies-offsets", [DL_22], "Leaves offsets out of what a slave copies.";
    DeepHeirDropsDelayed = "deep-heir-drops-delayed", [DL_16],
        "Forgets pending delayed copies when a broker that has been promoted then restarts.";
    DeepDeposedMasterAccepts = "deep-deposed-master-accepts", [DL_15],
        "Stores sends on a slave that has seen a promotion and then crashed.";
}
