package lockstride;

import static lockstride.Harness.number;
import static lockstride.Harness.object;
import static lockstride.Harness.text;

import com.google.gson.JsonElement;
import com.google.gson.JsonObject;
import com.google.gson.JsonPrimitive;
import java.time.Duration;
import java.util.Locale;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import org.jwcarman.substrate.BlockingSubscription;
import org.jwcarman.substrate.NextResult;
import org.jwcarman.substrate.Subscriber;
import org.jwcarman.substrate.Subscription;
import org.jwcarman.substrate.atom.Atom;
import org.jwcarman.substrate.atom.Snapshot;
import org.jwcarman.substrate.journal.Journal;
import org.jwcarman.substrate.journal.JournalEntry;
import org.jwcarman.substrate.mailbox.Mailbox;

/** One node's subscriptions, in both forms. */
final class Subscribers {
    private final Taps taps;
    private final Map<Integer, Subscription> subscriptions = new ConcurrentHashMap<>();
    private final Map<Integer, Thread> readers = new ConcurrentHashMap<>();

    Subscribers(Taps taps) {
        this.taps = taps;
    }

    void call(Object handle, JsonObject call, JsonObject returned) {
        int id = number(call, "subscription");
        switch (text(call, "do")) {
            case "subscribe" -> {
                JsonObject start = call.getAsJsonObject("start");
                subscriptions.put(id, call.get("callback").getAsBoolean() ? withCallbacks(handle, start, id) : blocking(handle, start));
            }
            case "next" -> next(id, Duration.ofMillis(number(call, "timeout_millis")), returned);
            case "cancel" -> subscriptions.get(id).cancel();
            case "interrupt" -> readers.computeIfPresent(id, (_, reader) -> {
                reader.interrupt();
                return reader;
            });
            default -> throw new IllegalArgumentException("unknown call");
        }
        returned.addProperty("active", subscriptions.get(id).isActive());
    }

    private void next(int id, Duration timeout, JsonObject returned) {
        readers.put(id, Thread.currentThread());
        try {
            returned.add("item", switch (((BlockingSubscription<?>) subscriptions.get(id)).next(timeout)) {
                case NextResult.Value<?> value -> item(value.value());
                case NextResult.Timeout<?> _ -> new JsonPrimitive("timeout");
                case NextResult<?> terminal -> object("end", terminal.getClass().getSimpleName().toLowerCase(Locale.ROOT));
            });
        } finally {
            readers.remove(id);
            returned.addProperty("interrupted", Thread.interrupted());
        }
    }

    private static JsonElement item(Object value) {
        return object("value", switch (value) {
            case Snapshot<?> snapshot -> object("value", snapshot.value(), "id", snapshot.token());
            case JournalEntry<?> entry -> object("value", entry.data(), "id", entry.id());
            default -> object("value", value);
        });
    }

    private static Snapshot<Integer> snapshot(JsonObject start) {
        return new Snapshot<>(number(start, "value"), text(start, "id"));
    }

    @SuppressWarnings("unchecked")
    private static Subscription blocking(Object handle, JsonObject start) {
        return switch (handle) {
            case Atom<?> atom when start.has("id") -> ((Atom<Integer>) atom).subscribe(snapshot(start));
            case Atom<?> atom -> atom.subscribe();
            case Journal<?> journal when start.has("id") -> journal.subscribeAfter(text(start, "id"));
            case Journal<?> journal when start.has("count") -> journal.subscribeLast(number(start, "count"));
            case Journal<?> journal -> journal.subscribe();
            default -> ((Mailbox<?>) handle).subscribe();
        };
    }

    @SuppressWarnings("unchecked")
    private Subscription withCallbacks(Object handle, JsonObject start, int id) {
        return switch (handle) {
            case Atom<?> atom when start.has("id") -> ((Atom<Integer>) atom).subscribe(snapshot(start), subscriber(id));
            case Atom<?> atom -> atom.subscribe(subscriber(id));
            case Journal<?> journal when start.has("id") -> journal.subscribeAfter(text(start, "id"), subscriber(id));
            case Journal<?> journal when start.has("count") -> journal.subscribeLast(number(start, "count"), subscriber(id));
            case Journal<?> journal -> journal.subscribe(subscriber(id));
            default -> ((Mailbox<?>) handle).subscribe(subscriber(id));
        };
    }

    private <T> Subscriber<T> subscriber(int id) {
        return new Subscriber<>() {
            private void end(String terminal) {
                taps.ask("callback", "subscription", id, "item", object("end", terminal));
            }

            @Override
            public void onNext(T value) {
                taps.ask("callback", "subscription", id, "item", item(value));
            }

            @Override
            public void onCompleted() {
                end("completed");
            }

            @Override
            public void onExpired() {
                end("expired");
            }

            @Override
            public void onDeleted() {
                end("deleted");
            }

            @Override
            public void onCancelled() {
                end("cancelled");
            }

            @Override
            public void onError(Throwable cause) {
                end("errored");
            }
        };
    }
}
