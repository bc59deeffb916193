//! The faults that can be planted in the reference, to prove that the rules catch them.

use lockstride_models::notifier_routing::*;

lockstride_engine::mutants! {
    /// One switch that makes the reference wrong in one way.
    Flaw;
    CompletionAsChanged = "completion-as-changed", [NR_1], "Announces a journal's completion as CHANGED.";
    LowerCaseNames = "lower-case-names", [NR_1], "Writes the names of types and events in lower case.";
    LastHandlerWins = "last-handler-wins", [NR_3], "Keeps one handler for each route.";
    CallsLocalHandlers = "calls-local-handlers", [NR_3], "Calls its own node's handlers directly, and again on the echo.";
    MatchesPrefix = "matches-prefix", [NR_4], "Calls the handlers of every prefix of a key.";
    IgnoresKeyCase = "ignores-key-case", [NR_4], "Matches keys whatever their case.";
    RoutesByKeyAlone = "routes-by-key-alone", [NR_5], "Leaves the type out of a route.";
    GuessesType = "guesses-type", [NR_5], "Takes the type from a key's prefix.";
    MagicDeleteKey = "magic-delete-key", [NR_6], "Takes a key that holds __DELETED__ as a delete.";
    ReplaysLastNotification = "replays-last-notification", [NR_7], "Gives a new handler its route's last notification.";
    JunkEndsReceiving = "junk-ends-receiving", [NR_8], "Routes nothing more after a payload that it cannot read.";
    MissingEventIsChanged = "missing-event-is-changed", [NR_8], "Reads a payload without eventType as CHANGED.";
    JunkThrows = "junk-throws", [NR_8], "Throws into the transport on a payload that it cannot read.";
    ExceptionEndsDispatch = "exception-ends-dispatch", [NR_10], "Skips the handlers after one that throws.";
    RemovesThrowingHandler = "removes-throwing-handler", [NR_10], "Unregisters a handler that throws.";
    CancelDoesNothing = "cancel-does-nothing", [NR_12], "Keeps a registration that is cancelled.";
    CancelRemovesRoute = "cancel-removes-route", [NR_13], "Removes all of a route's handlers on one cancel.";
    CancelsByHandler = "cancels-by-handler", [NR_13], "Cancels the first registration of the same handler object.";
    WalksLiveList = "walks-live-list", [NR_14], "Skips the next handler when one cancels itself.";
    TrimsPayloads = "trims-payloads", [NR_18], "Has a transport that trims the spaces off a payload.";
    NotifiesBeforeWriting = "notifies-before-writing", [NR_19], "Sends the notification, and then writes.";
    TerminalComesOnce = "terminal-comes-once", [NR_20], "Returns Timeout once the terminal has been read.";
    CancelReplacesTerminal = "cancel-replaces-terminal", [NR_20], "Overwrites Deleted with Cancelled.";
    StopCompletes = "stop-completes", [NR_21], "Ends subscriptions with Completed when its node stops.";
    CancelDoesNotWake = "cancel-does-not-wake", [NR_22], "Leaves a waiting `next` asleep after a cancel.";
    FeederOutlivesCancel = "feeder-outlives-cancel", [NR_23], "Goes on reading the store after a cancel.";
    ExceptionEndsCallbacks = "exception-ends-callbacks", [NR_25], "Makes no more callbacks after one has thrown.";
    NoCallbackAfterCancel = "no-callback-after-cancel", [NR_25], "Leaves out the terminal callback after a cancel.";
    OverlappingCallbacks = "overlapping-callbacks", [NR_25], "Starts a callback while another runs.";
    NoPoll = "no-poll", [NR_26], "Reads the store only when it is notified.";
    CompletesWithoutDraining = "completes-without-draining", [NR_30, NR_36], "Ends on a COMPLETED notification, unchecked.";
    EmitsOnEveryWake = "emits-on-every-wake", [NR_30, NR_32], "Delivers an atom's value after each notification.";
    FirstSubscriberEmptiesMailbox = "first-subscriber-empties-mailbox", [NR_33], "Gives a mailbox's value to one subscriber.";
    OverwritesMailbox = "overwrites-mailbox", [NR_33], "Accepts a second delivery to a mailbox.";
    ComparesIdsAsText = "compares-ids-as-text", [NR_34], "Puts entry 10-0 before entry 9-0.";
    ResumesInclusively = "resumes-inclusively", [NR_35], "Starts with the entry that it should start after.";
    AppendsAfterCompletion = "appends-after-completion", [NR_36], "Accepts an append to a completed journal.";
    DropsWhenQueueIsFull = "drops-when-queue-is-full", [NR_37], "Drops the entries that do not fit a subscriber's queue.";
    StopSkipsJournals = "stop-skips-journals", [NR_38], "Leaves journal subscriptions running when its node stops.";
    StopsEveryNode = "stops-every-node", [NR_38], "Cancels the subscriptions of all nodes when one stops.";
    LateSubscriptionLives = "late-subscription-lives", [NR_39], "Lets a subscription run that is made after a stop.";
    StopsInSequence = "stops-in-sequence", [NR_40], "Waits for a cancel that blocks before it begins the next.";
    DeadlineForEachCancel = "deadline-for-each-cancel", [NR_40], "Waits 5 s for each cancel that blocks.";
    NeverResubscribes = "never-resubscribes", [NR_42], "Reconnects without subscribing to the channel again.";
    ResubscribesTwice = "resubscribes-twice", [NR_42], "Subscribes to the channel twice when it reconnects.";
    ChannelForEachType = "channel-for-each-type", [NR_43], "Sends a journal's notifications on a channel of their own.";
    BadBase64EndsListener = "bad-base64-ends-listener", [NR_43], "Stops listening to PostgreSQL after text that is no Base64.";
}
